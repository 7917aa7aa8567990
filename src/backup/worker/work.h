#pragma once

#include <stop_token>

#include "backup/streams.h"
#include "backup/worker/requests.h"
#include "etcd/client.h"
#include "protocol/worker.h"

// What etcd-backup-worker does.
namespace etcdop::backup {

using namespace protocol;

// One task under way.
struct Work {
  const Task& task;
  store::Store& store;
  Reporter report;
  std::stop_token stop;
  Requests* requests = nullptr;  // for pruning, and for scratch pods

  // The same stream, which reports its progress and fails once `stop` is requested.
  [[nodiscard]] Source metered(Source source, api::Phase phase, std::int64_t total = 0) const;
  // The same stream, as it is stored: encrypted if the location has a key.
  [[nodiscard]] Source packed(Source plain, bool compress) const;
};

Result<Outcome> perform(const Task& task, const Reporter& report, const std::stop_token& stop, Requests& requests);

// A Folder with no bucket means that very directory.
Result<std::unique_ptr<store::Store>> open_store(const store::Config& config);

// Calls `use` for each index below `count`. Many are shared out among threads, each with a store of its own.
Result<> side_by_side(const Work& work, std::size_t count,
                      const std::function<Result<>(store::Store&, std::size_t)>& use);

// The oldest minor that is known to open this member's snapshots.
int data_minor(const etcd::Status& status);
// Of a member that holds every acknowledged write.
Result<etcd::Status> current_status(const Task& task);
// Differs once users, roles or auth itself have changed.
Result<std::string> auth_state(const etcd::Client& member);

struct StoredSnapshot {
  Outcome outcome;
  Time taken;  // etcd had begun to send it by then
  std::string auth;
};
struct Catalog;
// Reports what retention will leave, before that deletes anything. A failure keeps it from doing so.
using PruningNotice = std::function<Result<>(const Catalog& left)>;
// The two halves of a Backup.
Result<StoredSnapshot> store_snapshot(const Work& work);
void prove_and_prune(const Work& work, Outcome& outcome, const PruningNotice& announce = nullptr);
// The task's lineage, for data that has this cluster ID.
Lineage lineage_for(const Task& task, std::uint64_t cluster_id);

Result<> prune(const Work& work, Outcome& outcome, const PruningNotice& announce);
Result<> prune_replayed(const Work& work);

Error follow(const Work& work);
Result<Outcome> rescue(const Work& work, const Rescue& job);
Result<Outcome> find_seed(const Work& work, const FindSeed& job);
Result<Outcome> mirror_store(const Work& work, const Mirror& job);
Result<Outcome> mirror_cluster(const Mirror& job, const Reporter& report, const std::stop_token& stop);
Result<Outcome> answer(const Work& work, const Query& job);
Result<Outcome> rewrite_keys(const Work& work, const RewriteKeys& job);

// Streams the plain snapshot in the object `key`. What `sink` has seen is good only if this succeeds.
Result<Outcome> fetch(const Work& work, const std::string& key, api::Phase phase, const Sink& sink);

// The size of the database in it, by its first bytes. Fails unless it opens with the location's keys.
Result<std::int64_t> peek(const Work& work, const std::string& key);

// Reads `snapshot` to its end. It is a stored object's, or else comes from a replay to the revision `replayed`, and
// then the result is its key.
using Keeper = std::function<Result<std::string>(const Source& snapshot, std::optional<std::int64_t> replayed)>;
// Gives `keep` a snapshot of the task's point. It may do so again after a failure.
Result<Outcome> recreate(const Work& work, const Keeper& keep);
// Leaves `scratch` serving that point, which it has reached without the snapshot `unusable`.
class Scratch;
Result<Outcome> recreate_in(Scratch& scratch, const Work& work, const std::string& unusable);

// Reads a stored snapshot back, and starts a scratch etcd on it. A change log must lead to the same keys.
Result<api::Verification> verify(const Work& work, const Outcome& stored);

}  // namespace etcdop::backup
