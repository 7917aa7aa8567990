#include "controller/cluster/pulses.h"

#include <gmock/gmock.h>

#include <format>
#include <set>

#include "api/names.h"
#include "base/time.h"
#include "http/http.h"

namespace etcdop::controller {
namespace {

TEST(Pulses, WakeAClusterOnlyIfALauncherIsInTroubleOrSilent) {
  using Status = protocol::LauncherStatus;
  const Status well{.pod_uid = "uid", .serving = true, .db_size_in_use = 40};
  const std::map<std::string, std::optional<Status>> launchers{
      {"well", well},
      {"alarmed", Status{.pod_uid = "uid", .serving = true, .unhealthy = true}},
      {"filling", Status{.pod_uid = "uid", .serving = true, .db_size_in_use = 41}},
      {"leaderless", Status{.pod_uid = "uid"}},
      {"replaced", Status{.pod_uid = "another", .serving = true}},
      {"silent", std::nullopt}};
  std::mutex mutex;
  std::set<std::string> woken;
  std::atomic<int> asked = 0;
  std::vector<std::unique_ptr<http::Server>> servers;
  std::optional<Pulses> pulses(
      std::in_place,
      [&](const Key& cluster) {
        const std::scoped_lock lock(mutex);
        woken.insert(cluster.name);
      },
      "ns");
  for (int host = 0; const auto& [name, status] : launchers) {
    const std::string address = std::format("127.{}.{}.{}", 100 + (getpid() / 256 % 100), getpid() % 256, ++host);
    const auto answer = [&] { return ++asked, http::Reply{200, protocol::encode(*status)}; };
    if (status) {
      servers.push_back(
          http::Server::start(std::format("{}:{}", address, api::kLauncherPort), {{protocol::kStatusPath, answer}})
              .value());
    }
    plan::Observed observed{
        .pods = {{.uid = "uid", .ip = address, .launcher_status = well, .etcd = plan::EtcdAnswer{}}}};
    observed.databases.databases = {{.size = 20, .in_use = 20, .quota = 100}};
    pulses->take({"ns", name}, observed, 1h);
    pulses->take({"ns", name + ", but checked soon"}, observed, 10s);
  }
  const auto has_asked_all = [&] {
    const std::scoped_lock lock(mutex);
    return std::cmp_greater_equal(asked.load(), servers.size()) && woken.contains("silent");
  };
  for (const Time deadline = wall_time() + 2min; !has_asked_all() && wall_time() < deadline;)
    std::this_thread::sleep_for(50ms);
  pulses.reset();
  EXPECT_THAT(woken, testing::ElementsAre("alarmed", "filling", "leaderless", "replaced", "silent"));
}

}  // namespace
}  // namespace etcdop::controller
