#include "launcher/setup.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "api/names.h"
#include "api/pod_policy.h"
#include "base/process.h"
#include "base/text.h"

namespace etcdop::launcher {

std::string Setup::flag(const std::string& name) const {
  const std::string prefix = "--" + name + "=";
  for (const std::string& argument : argv)
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  return "";
}

Result<Setup> read_setup(std::vector<std::string> argv) {
  if (argv.empty()) return fail(Code::Invalid, "no command for etcd was given");
  auto command = TRY(protocol::decode_etcd_command(environment_variable("LAUNCHER_PROGRAM")));
  // Some images keep etcd elsewhere on their PATH.
  if (access(argv[0].c_str(), X_OK) != 0) argv[0] = std::filesystem::path(argv[0]).filename();
  return Setup{
      .argv = std::move(argv),
      .command = std::move(command),
      .pod_uid = environment_variable("LAUNCHER_POD_UID"),
      .port = static_cast<int>(parse_integer(environment_variable("LAUNCHER_PORT")).value_or(api::kLauncherPort)),
      .root = environment_variable("LAUNCHER_ROOT"),
      .namespace_name = environment_variable("LAUNCHER_NAMESPACE"),
      .signer = environment_variable(protocol::kSignerVariable)};
}

Result<> check_environment() {
  for (const char* name : api::kUnsafeVariables)
    if (!environment_variable(name).empty()) return fail(Code::Invalid, api::objection_to_variable(name));
  return {};
}

void keep_log_visible() {
  constexpr char kOutputs[] = "ETCD_LOG_OUTPUTS";
  const std::string outputs = environment_variable(kOutputs);
  const auto reaches_us = [](const std::string& output) {
    return output == "stderr" || output == "stdout" || output == "default";
  };
  if (!outputs.empty() && std::ranges::none_of(split(outputs, ','), reaches_us))
    setenv(kOutputs, (outputs + ",stderr").c_str(), 1);
}

void say(const std::string& message) {
  std::fprintf(stderr, "%s etcd-launcher: %s\n", format_time(wall_time()).c_str(), message.c_str());
}

}  // namespace etcdop::launcher
