// etcd-launcher: the first process in a member's pod.

#include <unistd.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/file.h"
#include "launcher/setup.h"
#include "launcher/supervisor.h"

namespace etcdop::launcher {
namespace {

constexpr char kUsage[] =
    "usage: etcd-launcher install [ETCDUTL] | check ETCD | run ETCD FLAG... | with-env PROGRAM ARGUMENT...; "
    "the operator starts it";

// Takes a line NAME=VALUE from standard input, and becomes the program. This is how `kubectl etcd ctl` gives etcdctl
// its login in an image with no shell: arguments would show in the API server's audit log.
Result<> run_with_variable(char** command) {
  std::string line;
  // A byte at a time, since the rest is the program's.
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';) line += byte;
  if (!line.contains('=')) return fail(Code::Invalid, "standard input must start with a line NAME=VALUE");
  putenv(line.data());
  execv(command[0], command);
  return fail(system_error(std::string("cannot run ") + command[0]));
}

Result<> run(const std::vector<std::string>& arguments) {
  const std::string verb = arguments.empty() ? "" : arguments[0];
  if (verb == "install") return install(protocol::kLauncherFolder, arguments.size() > 1 ? arguments[1] : "");
  if (verb != "check" && verb != "run") return fail(Code::Invalid, kUsage);
  const auto setup = TRY(read_setup({arguments.begin() + 1, arguments.end()}));
  if (verb == "check") return check_version(setup);

  keep_log_visible();
  Supervisor supervisor(setup);
  const auto result = supervisor.run();
  if (!result) say(result.error().message);
  // Without waiting for the monitor's threads, one of which may be deep in a DNS timeout.
  std::_Exit(result ? 0 : 1);
}

}  // namespace
}  // namespace etcdop::launcher

int main(int count, char** arguments) {
  const auto result = count > 2 && std::string_view(arguments[1]) == "with-env"
                          ? etcdop::launcher::run_with_variable(arguments + 2)
                          : etcdop::launcher::run({arguments + 1, arguments + count});
  if (!result) etcdop::launcher::say(result.error().message);
  return result ? 0 : 1;
}
