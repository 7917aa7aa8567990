#include <algorithm>
#include <format>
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

Result<> check_not_replacing(const Work& work, const Lineage& lineage, std::int64_t revision) {
  const Location& location = work.task.location;
  const Description there = description_in(TRY(work.store.labels(location.key)));
  // One of ours goes back under its old ID only if its volumes do.
  if (there.lineage.cluster_id == lineage.cluster_id && there.revision > revision && !lineage.owner.empty() &&
      work.task.backup().needs_quorum) {
    return fail(
        Code::NotReady,
        std::format("the cluster is at revision {}, and {}/{} at {}; restore that, delete it, or choose another path",
                    revision, location.store.bucket, location.key, there.revision));
  }
  if (there.revision == kEmptyRevision || lineage.continues(there.lineage, there.revision)) return {};
  const std::string whose = there.lineage.cluster_id == 0
                                ? "another tool"
                                : "another cluster, with the ID " + to_hex(there.lineage.cluster_id);
  return fail(Code::NotReady, location.store.bucket + "/" + location.key + " is a snapshot of " + whose +
                                  ", which this one would replace; restore it, delete it, or choose another path");
}

// After a disaster the manifests come back in any order. A cluster that is waiting for its data must not start a line
// of its own beside it, or a restore would have to ask which is meant.
Result<> check_not_burying(const Work& work, const Lineage& lineage, std::int64_t revision) {
  if (revision > kEmptyRevision && !work.task.backup().restore_pending) return {};
  const std::vector<StoredEpoch> epochs = TRY(epochs_in(work, TRY(read_catalog(work))));
  const auto is_own = [&](const StoredEpoch& epoch) { return lineage.continues(epoch.lineage, epoch.revision); };
  const auto other =
      std::ranges::find_if(epochs, [](const StoredEpoch& epoch) { return epoch.revision > kEmptyRevision; });
  if (other == epochs.end() || std::ranges::any_of(epochs, is_own)) return {};
  return fail(Code::NotReady,
              std::format("{}, and {}/{} has the data of another cluster, with the ID {}; restore that, or choose "
                          "another path",
                          revision > kEmptyRevision ? "an EtcdRestore is pending" : "this cluster is empty",
                          work.task.location.store.bucket, work.task.location.key, to_hex(other->lineage.cluster_id)));
}

Result<> check_harmless(const Work& work, const Lineage& lineage, std::int64_t revision) {
  auto checked = work.task.location.is_series ? check_not_burying(work, lineage, revision)
                                              : check_not_replacing(work, lineage, revision);
  // Credentials that can only write are common, and have to do without this.
  return failed_with(checked, Code::NotFound) || failed_with(checked, Code::Forbidden) ? Result<>() : checked;
}

Result<> upload(const Work& work, const Donor& donor, const Lineage& lineage, StoredSnapshot& snapshot) {
  const Task& task = work.task;
  Outcome& outcome = snapshot.outcome;
  const Source from_etcd = [&](const Sink& sink) {
    bool has_begun = false;
    bool store_failed = false;
    const auto relay = [&](std::string_view bytes) {
      if (!std::exchange(has_begun, true)) snapshot.taken = wall_time();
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
  const store::Labels labels =
      labels_for({lineage, outcome.revision, outcome.minor, task.backup().name, snapshot.auth});
  const auto put = [&] {
    outcome.size = 0;
    return work.store.put(outcome.key, labels, [&](const Sink& sink) {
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

Result<std::string> auth_state(const etcd::Client& member) {
  const bool is_on = TRY(member.health()).auth_enabled;
  return (is_on ? "on-" : "off-") + std::to_string(TRY(member.gauges()).auth_revision);
}

Lineage lineage_for(const Task& task, std::uint64_t cluster_id) {
  Lineage lineage = task.backup().lineage;
  lineage.cluster_id = cluster_id;
  return lineage;
}

Result<StoredSnapshot> store_snapshot(const Work& work) {
  const Task& task = work.task;
  work.report({api::Phase::Connecting});
  // Before the read that shows the donor to be current, so the snapshot holds every write acknowledged until then.
  const Time asked = wall_time();
  const auto donor = TRY(choose_donor(task));
  const Lineage lineage = lineage_for(task, donor.status.cluster_id);
  if (const std::uint64_t expected = task.backup().lineage.cluster_id; expected != 0 && expected != lineage.cluster_id)
    return fail(Code::NotReady, "the cluster has been replaced");
  StoredSnapshot stored{{.revision = donor.status.revision,
                         .minor = data_minor(donor.status),
                         .etcd_version = donor.status.version,
                         .lacks_v2_keys = has_v2_keys(donor),
                         .cluster_id = lineage.cluster_id,
                         .time = asked}};
  Outcome& outcome = stored.outcome;
  outcome.key = task.location.is_series ? entry_key(task.location.key, outcome.revision, asked) : task.location.key;
  if (task.follow() != nullptr) stored.auth = auth_state(donor.client).value_or("");
  RETURN_IF_ERROR(check_harmless(work, lineage, outcome.revision));
  RETURN_IF_ERROR(upload(work, donor, lineage, stored));
  outcome.duration = wall_time() - asked;
  return stored;
}

void prove_and_prune(const Work& work, Outcome& outcome, const PruningNotice& announce) {
  const Task& task = work.task;
  if (task.backup().verify) {
    const auto proven = verify(work, outcome);
    if (!proven) {
      outcome.verify_problem = proven.error().message;
      outcome.verify_unfinished = proven.error().code == Code::Unavailable;
      return;
    }
    outcome.verified = *proven;
  }
  if (task.follow() != nullptr) (void)prune_replayed(work);  // each restore tries too
  if (task.backup().retention == api::Retention{}) return;
  if (const auto pruned = prune(work, outcome, announce); !pruned) outcome.prune_problem = pruned.error().message;
}

}  // namespace etcdop::backup
