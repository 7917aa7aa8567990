// Retention: first the snapshots, and then all of a change log that no snapshot leads to.

#include <algorithm>
#include <ranges>

#include "backup/worker/catalog.h"

namespace etcdop::backup {
namespace {

// Far longer than a restore needs one.
constexpr Duration kReplayedLifetime = 24h;

// Between two reports of progress.
constexpr std::ptrdiff_t kDeletesAtOnce = 1024;

Result<> remove(const Work& work, const std::vector<std::string>& keys) {
  for (const auto batch : std::views::chunk(keys, kDeletesAtOnce)) {
    work.report({api::Phase::Pruning});
    RETURN_IF_ERROR(side_by_side(work, batch.size(), [&](store::Store& store, std::size_t index) {
      if (work.stop.stop_requested()) return Result<>(fail(Code::Unavailable, "it ran out of time"));
      return store.remove(batch[static_cast<std::ptrdiff_t>(index)]);
    }));
  }
  return {};
}

// With a change log, every moment within `max_age` can be restored only from the last snapshot before them all.
api::Retention retention_for(const Task& task, const std::vector<Entry>& entries, const Entry& newest) {
  api::Retention retention = task.backup().retention;
  if (task.follow() == nullptr || retention.max_age == 0s) return retention;
  for (const Entry& entry : entries)
    if (entry.time < newest.time - task.backup().retention.max_age &&
        newest.lineage.continues(entry.lineage, entry.revision))
      retention.max_age = newest.time - entry.time;
  return retention;
}

// An entry of the index goes after its folder, so that a run that is cut off leaves nothing that cannot be found.
Result<> prune_timeline(const Work& work, const Timeline& timeline) {
  const LogNames names(work.task.location.key);
  const Base* kept = timeline.oldest_present();
  for (const Base& base : timeline.bases) {
    if (&base == kept) break;
    bool needed = false;
    std::vector<std::string> segments;
    if (kept == nullptr || base.folder != kept->folder) {
      for (const Span& span : TRY(list_segments(work, names.folder(timeline.name, base.folder)))) {
        needed = needed || (kept != nullptr && span.last > kept->revision);
        if (!needed) segments.push_back(span.key);
      }
    }
    RETURN_IF_ERROR(remove(work, segments));
    if (!needed) RETURN_IF_ERROR(remove(work, {names.key_of(base)}));
  }
  return {};
}

}  // namespace

Result<> prune_replayed(const Work& work) {
  const LogNames names(work.task.location.key);
  for (const store::Object& object : TRY(work.store.list(names.replayed()))) {
    const auto stored = names.replayed_at(object.key);
    if (stored && *stored < wall_time() - kReplayedLifetime) RETURN_IF_ERROR(remove(work, {object.key}));
  }
  return {};
}

Result<> prune(const Work& work, Outcome& outcome, const PruningNotice& announce) {
  const Backup& job = work.task.backup();
  const auto alive = [&] { work.report({api::Phase::Pruning}); };
  alive();
  auto catalog = TRY(read_catalog(work));
  const Entry newest{outcome.key, outcome.revision, *outcome.time, outcome.size,
                     lineage_for(work.task, outcome.cluster_id)};
  const auto keys = expired(catalog.snapshots, retention_for(work.task, catalog.snapshots, newest), newest, job.others);
  std::vector<const Timeline*> own;
  for (Timeline& timeline : catalog.timelines) {
    const std::uint64_t id = timeline.cluster_id();
    bool is_own = id == outcome.cluster_id || newest.lineage.replaced({id});
    for (Base& base : timeline.bases) {
      if (!std::ranges::contains(keys, base.snapshot)) continue;
      base.present = false;
      is_own = true;
    }
    if (is_own) own.push_back(&timeline);
  }
  Time oldest = *outcome.time;
  for (const Entry& entry : catalog.snapshots)
    if (!std::ranges::contains(keys, entry.key) && newest.lineage.continues(entry.lineage, entry.revision))
      oldest = std::min(oldest, entry.time);
  outcome.oldest = oldest;

  if (!keys.empty()) {
    if (announce) RETURN_IF_ERROR(announce(catalog));
    RETURN_IF_ERROR(during("updating the status first", work.requests->announce_pruning(outcome, work.stop, alive)));
  }
  RETURN_IF_ERROR(remove(work, keys));
  for (const Timeline* timeline : own) RETURN_IF_ERROR(prune_timeline(work, *timeline));
  return {};
}

}  // namespace etcdop::backup
