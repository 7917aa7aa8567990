#include "controller/cluster/tasks.h"

#include <format>
#include <ranges>

#include "api/releases.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "controller/storage/backups.h"
#include "controller/storage/location.h"
#include "plan/model/lineage.h"

namespace etcdop::controller {
namespace {

constexpr int kFlushWriters = 16;
constexpr int kEntriesPerWriter = 64;  // between two looks at the members
// Ten times the largest snapshot count that etcd has had by default.
constexpr int kMostFlushEntries = 1'000'000;
// Where the platform store is the only one, as if an EtcdBackup had this after the cluster's name.
constexpr char kPlatformSuffix[] = ".versions";

Result<std::vector<std::int64_t>> raft_snapshots(const etcd::Pool& pool, const NamedTargets& members) {
  std::vector<std::int64_t> counts;
  for (const etcd::Target& member : std::views::values(members))
    counts.push_back(TRY(pool.client(member).gauges()).raft_snapshots);
  return counts;
}

// Listing the alarms takes an entry in the log, and changes nothing.
Result<> add_idle_entries(const etcd::Client& client) {
  const auto write = [&](int) -> Result<> {
    for (int entry = 0; entry < kEntriesPerWriter; ++entry) RETURN_IF_ERROR(client.alarms());
    return {};
  };
  for (const Result<>& written : in_parallel(std::vector<int>(kFlushWriters), write)) RETURN_IF_ERROR(written);
  return {};
}

}  // namespace

Result<std::string> find_v2_keys(const etcd::Pool& pool, const NamedTargets& members) {
  for (const etcd::Target& member : std::views::values(members))
    if (TRY(pool.client(member).has_v2_keys())) return "the cluster has keys in etcd's v2 store";
  return "";
}

Result<> flush_logs(const etcd::Pool& pool, const NamedTargets& members, const std::stop_token& stop) {
  const auto before = TRY(raft_snapshots(pool, members));
  if (members.empty()) return fail(Code::NotReady, "no member answers");
  for (int entries = 0; entries < kMostFlushEntries && !stop.stop_requested();
       entries += kFlushWriters * kEntriesPerWriter) {
    RETURN_IF_ERROR(add_idle_entries(pool.client(members.begin()->second, 10s)));
    const auto now = TRY(raft_snapshots(pool, members));
    if (std::ranges::equal(now, before, std::greater())) return {};
  }
  return fail(Code::NotReady, std::format("a member saved no raft snapshot in {} entries; lower ETCD_SNAPSHOT_COUNT",
                                          kMostFlushEntries));
}

Result<std::string> preserve(TaskContext& shared, const Assignment& assignment, int next_minor,
                             const std::stop_token& stop) {
  const plan::Observed& cluster = assignment.observed;
  auto backups = TRY(backups_of(shared.context, cluster, Backups::All));
  std::ranges::stable_partition(backups,
                                [&](const std::string& name) { return name == assignment.spec.recovery.backup; });
  const auto store_at = [&](const protocol::Location& backup) {
    std::string time = format_time(wall_time());
    std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
    const std::string name =
        std::format("{}.before-{}-{:.8}-{}", cluster.name, api::minor_text(next_minor), cluster.uid, time);
    const protocol::Backup job{std::ranges::to<std::vector>(std::views::values(assignment.members)),
                               plan::lineage_of(cluster)};
    const auto stored = shared.workers.run({backup.beside(name), job}, [](const protocol::Progress&) {}, stop);
    return stored.transform(
        [&](const protocol::Outcome& snapshot) { return backup.store.bucket + "/" + snapshot.key; });
  };
  std::vector<std::string> problems;
  for (const std::string& name : backups) {
    auto object = locate_backup(shared.context, shared.options, cluster.namespace_name, name).and_then(store_at);
    if (object) return object;
    problems.push_back(object.error().during("EtcdBackup " + name).message);
  }
  // Not as a fallback: the cluster's own backups may be encrypted.
  if (!problems.empty()) return fail(Code::Unavailable, join(problems, "; "));
  if (!shared.options.has_platform_store()) return "";
  return locate_backup(shared.context, shared.options, {cluster.namespace_name, cluster.name + kPlatformSuffix}, {})
      .and_then(store_at);
}

// A password that is empty on purpose is empty on every member.
Result<std::string> check_logins(const etcd::Pool& pool, const NamedTargets& members, const std::stop_token& stop) {
  if (members.empty()) return fail(Code::NotReady, "no member answers");
  const auto users = TRY(pool.client(members.begin()->second).users());
  std::vector<std::string> findings;
  for (const std::string& user : users) {
    if (stop.stop_requested()) return fail(Code::Unavailable, "cancelled");
    std::vector<std::string> accepting;
    for (const auto& [name, member] : members) {
      const auto accepts = TRY(pool.client(member).accepts({user, ""}));
      if (accepts) accepting.push_back(name);
    }
    if (!accepting.empty() && accepting.size() < members.size())
      findings.push_back(
          std::format("user {:?} can log in with an empty password on {}", user, join(accepting, " and ")));
  }
  return join(findings, "; ");
}

}  // namespace etcdop::controller
