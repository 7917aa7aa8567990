// A restore on trial, into a scratch etcd.

#include <format>

#include "backup/worker/replay_plan.h"
#include "backup/worker/scratch.h"

namespace etcdop::backup {
namespace {

// Reaches the revision of `stored` from the snapshot before it and the log, and compares the keys with those that
// `scratch` serves. Returns how long the replay took, which is nothing if the log begins with `stored`.
Result<Duration> compare_with_replay(const Work& work, Scratch& scratch, const Outcome& stored) {
  Task task{work.task.location, Inspect{{stored.revision}}};
  task.location.requester = Requester::of_epoch(stored.cluster_id);
  const Work replay{task, work.store, work.report, work.stop};
  const Catalog catalog = TRY(read_catalog(replay)).of_epoch(stored.cluster_id);
  if (catalog.timelines.empty() || std::ranges::count(catalog.timelines.back().bases, true, &Base::present) < 2)
    return 0s;
  const std::string of_source = TRY(scratch.hash_keys());
  const Time started = wall_time();
  RETURN_IF_ERROR(recreate_in(scratch, replay, stored.key));
  const Duration taken = wall_time() - started;
  if (TRY(scratch.hash_keys()) == of_source) return taken;
  return fail(Code::Corrupt,
              std::format("replayed to revision {}, the change log gives other keys than etcd had", stored.revision));
}

}  // namespace

// A restore replays, and then unpacks and starts the result, so its time is the sum of the two.
Result<api::Verification> verify(const Work& work, const Outcome& stored) {
  const Time started = wall_time();
  Scratch scratch(work, api::Phase::Verifying);
  RETURN_IF_ERROR(scratch.prepare(TRY(peek(work, stored.key))));
  const Outcome fetched = TRY(scratch.load(stored.key));
  if (fetched.sha256 != stored.sha256) return fail(Code::Corrupt, "the store returns other bytes than it was given");
  RETURN_IF_ERROR(scratch.start(fetched.minor));
  api::Verification found = TRY(scratch.count_keys());
  if (found.revision < fetched.revision)
    return fail(Code::Corrupt,
                std::format("restored, it serves revision {}, not {}", found.revision, fetched.revision));
  Duration taken = wall_time() - started;
  if (work.task.follow() != nullptr)
    taken += TRY(during("replaying the change log", compare_with_replay(work, scratch, stored)));
  found.time = std::chrono::floor<std::chrono::seconds>(wall_time());
  found.seconds = std::chrono::ceil<std::chrono::seconds>(taken).count();
  return found;
}

}  // namespace etcdop::backup
