#include "cmd/guard.h"

#include <algorithm>
#include <atomic>
#include <csignal>

#include "api/backup.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/external/sentry.h"
#include "http/http.h"
#include "plan/external/manifests.h"

namespace etcdop::cmd {

Result<> run_guard(const std::vector<std::string>& endpoints) {
  const plan::external::Node node{environment_variable("NODE_NAME"), environment_variable("NODE_ADDRESS")};
  const auto is_url = [](const std::string& text) { return api::parse_endpoint(text, false).has_value(); };
  if (endpoints.empty() || !std::ranges::all_of(endpoints, is_url) || node.name.empty()) {
    return fail(Code::Invalid,
                "usage: NODE_NAME=... NODE_ADDRESS=... etcd-operator guard ENDPOINT...; an ExternalEtcd's "
                "quorumGuard starts it");
  }
  const sigset_t signals = block_signals({SIGTERM, SIGINT});
  std::signal(SIGPIPE, SIG_IGN);

  controller::external::Sentry sentry(node, [&] { return controller::external::mounted_client_config(endpoints); });
  std::atomic<std::uint64_t> last_said = 0;
  const auto readiness = [&] {
    const Result<> healthy = sentry.check();
    const std::string verdict = healthy ? "the member on this node is healthy" : healthy.error().message;
    if (last_said.exchange(stable_hash(verdict)) != stable_hash(verdict)) log::info(verdict);
    return http::Reply{healthy ? 200 : 503, verdict + "\n"};
  };
  const auto server =
      TRY(http::Server::start(":" + std::to_string(plan::external::kGuardPort), {{"/readyz", readiness}}));
  int signal = 0;
  sigwait(&signals, &signal);
  return {};
}

}  // namespace etcdop::cmd
