// Retention: first the snapshots, and then all of a change log that no snapshot leads to.

#include <algorithm>

#include "backup/worker/replay_plan.h"

namespace etcdop::backup {
namespace {

// Far longer than a restore needs one.
constexpr Duration kReplayedLifetime = 24h;

Result<> remove(const Work& work, const std::string& key) {
  if (work.stop.stop_requested()) return fail(Code::Unavailable, "it ran out of time");
  work.report({api::Phase::Pruning});
  return work.store.remove(key);
}

// With a change log, every moment within `max_age` can be restored only from the last snapshot before them all.
api::Retention retention_for(const Task& task, const std::vector<Entry>& entries, Time now) {
  api::Retention retention = task.backup().retention;
  if (task.follow() == nullptr || retention.max_age == 0s) return retention;
  for (const Entry& entry : entries)
    if (entry.time < now - task.backup().retention.max_age) retention.max_age = now - entry.time;
  return retention;
}

// An entry of the index goes after its folder, so that a run that is cut off leaves nothing that cannot be found.
Result<> prune_timeline(const Work& work, const Timeline& timeline) {
  const LogNames names(work.task.location.key);
  const Base* kept = timeline.oldest_present();
  for (const Base& base : timeline.bases) {
    if (&base == kept) break;
    bool needed = false;
    if (kept == nullptr || base.folder != kept->folder) {
      for (const Span& span : TRY(list_segments(work, names.folder(timeline.name, base.folder)))) {
        needed = needed || (kept != nullptr && span.last > kept->revision);
        if (!needed) RETURN_IF_ERROR(remove(work, span.key));
      }
    }
    if (!needed) RETURN_IF_ERROR(remove(work, names.key_of(base)));
  }
  return {};
}

}  // namespace

Result<> prune_replayed(const Work& work) {
  const LogNames names(work.task.location.key);
  for (const store::Object& object : TRY(work.store.list(names.replayed()))) {
    const auto stored = names.replayed_at(object.key);
    if (stored && *stored < wall_time() - kReplayedLifetime) RETURN_IF_ERROR(remove(work, object.key));
  }
  return {};
}

Result<> prune(const Work& work, Outcome& outcome) {
  auto catalog = TRY(read_catalog(work));
  std::vector<Entry>& entries = catalog.snapshots;
  if (!entries.empty()) outcome.oldest = entries.front().time;
  if (!outcome.verify_problem.empty()) return {};
  const auto keys = TRY(expired(entries, retention_for(work.task, entries, *outcome.time),
                                {outcome.key, outcome.revision, *outcome.time},
                                {outcome.cluster_id, work.task.backup().owner}, [&](const std::string& key) {
                                  work.report({api::Phase::Pruning});
                                  return work.store.labels(key).transform(origin_in);
                                }));
  for (const std::string& key : keys) {
    RETURN_IF_ERROR(remove(work, key));
    std::erase_if(entries, [&](const Entry& entry) { return entry.key == key; });
  }
  outcome.oldest = entries.empty() ? outcome.time : entries.front().time;

  if (catalog.timelines.empty()) return {};
  if (work.task.backup().retention != api::Retention{}) {
    for (Timeline& timeline : catalog.timelines) {
      for (Base& base : timeline.bases) base.present = base.present && !std::ranges::contains(keys, base.snapshot);
      RETURN_IF_ERROR(prune_timeline(work, timeline));
    }
  }
  return prune_replayed(work);
}

}  // namespace etcdop::backup
