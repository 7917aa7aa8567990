// etcd-launcher: the first process in a member's pod.

#include <csignal>
#include <string>
#include <vector>

#include "launcher/install.h"
#include "launcher/supervisor.h"

namespace etcdop::launcher {
namespace {

constexpr char kUsage[] =
    "usage: etcd-launcher install [--restore] | check ETCD | run ETCD FLAG...; the operator starts it";

Result<> run(const std::vector<std::string>& arguments) {
  const std::string verb = arguments.empty() ? "" : arguments[0];
  if (verb == "install") return install(api::kLauncherFolder, arguments.back() == "--restore");
  if (verb != "check" && verb != "run") return fail(Code::Invalid, kUsage);
  const auto setup = read_setup({arguments.begin() + 1, arguments.end()});
  RETURN_IF_ERROR(setup);
  if (verb == "check") return check_version(*setup);

  const sigset_t signals = Supervisor::handled_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Supervisor supervisor(*setup);
  const auto result = supervisor.run();
  if (!result) say(result.error().message);
  // Without waiting for the monitor's threads, one of which may be deep in a DNS timeout.
  std::_Exit(result ? 0 : 1);
}

}  // namespace
}  // namespace etcdop::launcher

int main(int count, char** arguments) {
  const auto result = etcdop::launcher::run({arguments + 1, arguments + count});
  if (!result) etcdop::launcher::say(result.error().message);
  return result ? 0 : 1;
}
