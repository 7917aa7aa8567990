#include <algorithm>
#include <ranges>

#include "api/releases.h"
#include "backup/snapshot.h"
#include "backup/worker/replay_plan.h"
#include "base/parallel.h"
#include "base/text.h"
#include "etcd/client.h"

namespace etcdop::backup {
namespace {

constexpr Duration kStallTimeout = 60s;

struct Donor {
  etcd::Client client;
  etcd::Status status;
  bool current = false;  // it has just served a linearizable read, so it holds every acknowledged write
};

Result<Donor> probe(const etcd::Client& client, bool needs_quorum) {
  // Status needs no quorum, so it tells a member that is down from one that is cut off.
  RETURN_IF_ERROR(client.status());
  const auto health = client.health();
  if (!health && needs_quorum) return fail(health.error().during("it is not in touch with a quorum"));
  return client.status().transform(
      [&](const etcd::Status& status) { return Donor{client, status, health.has_value()}; });
}

Result<Donor> choose_donor(const Task& task) {
  const etcd::Pool pool;
  const Backup& job = task.backup();
  const auto answers =
      in_parallel(job.members, [&](const etcd::Target& one) { return probe(pool.client(one), job.needs_quorum); });
  std::vector<Donor> donors;
  std::vector<std::string> problems;
  for (const auto& [member, donor] : std::views::zip(job.members, answers)) {
    if (donor) donors.push_back(*donor);
    if (!donor) problems.push_back(host_and_port(member.address, member.port) + ": " + donor.error().message);
  }
  if (donors.empty()) return fail(Code::NotReady, "no etcd member can give a snapshot: " + join(problems, "; "));
  if (std::ranges::any_of(donors,
                          [&](const Donor& donor) { return donor.status.cluster_id != donors[0].status.cluster_id; })) {
    return fail(Code::Invalid, "the endpoints belong to more than one etcd cluster");
  }
  // Among those that are current, spare the leader.
  return std::ranges::max(donors, {}, [](const Donor& donor) {
    return std::tuple(donor.current, donor.current && donor.status.member_id != donor.status.leader,
                      donor.status.revision);
  });
}

// A snapshot is still worth having where the question gets no answer.
std::optional<bool> has_v2_keys(const Donor& donor) {
  if (!api::has(api::version_in(donor.status.version), api::Feature::HoldsV2Keys)) return false;
  const auto has_keys = donor.client.has_v2_keys();
  return has_keys ? std::optional(*has_keys) : std::nullopt;
}

// After a disaster the manifests come back in any order, and a cluster that is waiting for its data must not put its
// own in front of it.
Result<> check_not_burying(const Work& work, const Origin& origin, std::int64_t revision) {
  constexpr std::int64_t kEmpty = 1;
  if (revision > kEmpty && !work.task.backup().restore_pending) return {};
  const auto latest = plan_replay(work);
  // Credentials that can only write are common, and have to do without this.
  if (failed_with(latest, Code::NotFound) || failed_with(latest, Code::Forbidden)) return {};
  RETURN_IF_ERROR(latest);
  if (latest->snapshot.empty() || latest->revision == kEmpty) return {};
  const auto labels = TRY(work.store.labels(latest->snapshot));
  if (origin_in(labels).related_to(origin)) return {};
  return fail(Code::NotReady, std::string(revision > kEmpty ? "an EtcdRestore is pending" : "this cluster is empty") +
                                  ", and a snapshot now would bury " + latest->snapshot +
                                  ", which is from another cluster; restore that, or choose another path");
}

Result<> upload(const Work& work, const Donor& donor, const Origin& origin, Outcome& outcome) {
  const Task& task = work.task;
  const Source from_etcd = [&](const Sink& sink) {
    bool store_failed = false;
    const auto relay = [&](std::string_view bytes) {
      auto taken = sink(bytes);
      store_failed = !taken;
      return taken;
    };
    return donor.client.snapshot(relay, kStallTimeout, work.stop).transform_error([&](const Error& error) {
      return store_failed ? error : error.during("reading the snapshot from etcd");
    });
  };
  Digest digest;
  Contents contents;
  Source plain = checked(from_etcd, digest);
  // A replay has to know exactly where it starts.
  if (task.follow() != nullptr) plain = inspected(std::move(plain), contents);
  const Source stream =
      work.packed(work.metered(std::move(plain), api::Phase::Uploading, donor.status.db_size), task.backup().compress);
  const auto put = [&] {
    outcome.size = 0;
    return work.store.put(outcome.key, labels_for(origin, outcome.revision, outcome.minor), [&](const Sink& sink) {
      return stream([&](std::string_view bytes) {
        outcome.size += std::ssize(bytes);
        return sink(bytes);
      });
    });
  };
  // Only when it is missing, since credentials that may write often may not create.
  auto stored = put();
  if (failed_with(stored, Code::NotFound)) {
    if (!task.location.creates_bucket)
      return fail(Code::NotFound, stored.error().message + "; create it, or set createBucket");
    stored = work.store.create_bucket().and_then(put);
  }
  outcome.sha256 = digest.sha256;
  outcome.revision = std::max(outcome.revision, contents.revision);
  return stored;
}

}  // namespace

int data_minor(const etcd::Status& status) {
  return api::version_in(status.storage_version.empty() ? status.version : status.storage_version).minor;
}

Result<etcd::Status> current_status(const Task& task) {
  return choose_donor(task).transform([](const Donor& donor) { return donor.status; });
}

Result<Outcome> store_snapshot(const Work& work) {
  const Task& task = work.task;
  work.report({api::Phase::Connecting});
  const auto donor = TRY(choose_donor(task));
  const Origin origin{to_hex(donor.status.cluster_id), task.backup().owner};
  Outcome outcome{.revision = donor.status.revision,
                  .minor = data_minor(donor.status),
                  .etcd_version = donor.status.version,
                  .lacks_v2_keys = has_v2_keys(donor),
                  .cluster_id = origin.cluster_id,
                  .time = wall_time()};
  outcome.key =
      task.location.is_series ? entry_key(task.location.key, outcome.revision, *outcome.time) : task.location.key;
  RETURN_IF_ERROR(check_not_burying(work, origin, outcome.revision));
  RETURN_IF_ERROR(upload(work, donor, origin, outcome));
  outcome.duration = wall_time() - *outcome.time;
  return outcome;
}

void prove_and_prune(const Work& work, Outcome& outcome) {
  const Task& task = work.task;

  if (task.backup().verify) {
    if (const auto proven = verify(work, outcome); !proven) outcome.verify_problem = proven.error().message;
  }
  const bool has_limits = task.backup().retention != api::Retention{};
  if (task.location.is_series || has_limits) {
    const auto pruned = prune(work, outcome);
    if (!pruned && has_limits) outcome.prune_problem = pruned.error().message;
  }
}

}  // namespace etcdop::backup
