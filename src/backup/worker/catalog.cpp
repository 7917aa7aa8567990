#include "backup/worker/catalog.h"

#include <algorithm>
#include <ranges>

namespace etcdop::backup {
namespace {

// One that has gone since it was listed loses its key.
Result<> read_labels(const Work& work, const std::vector<Entry*>& entries) {
  return side_by_side(work, entries.size(), [&](store::Store& store, std::size_t index) -> Result<> {
    Entry& entry = *entries[index];
    const auto labels = store.labels(entry.key);
    if (failed_with(labels, Code::NotFound)) {
      entry.key.clear();
      return {};
    }
    Description description = description_in(TRY(labels));
    entry.lineage = std::move(description.lineage);
    entry.backup = std::move(description.backup);
    return {};
  });
}

// The snapshots of a timeline all have the same lineage, so only its last is asked about.
Result<> describe_snapshots(const Work& work, Catalog& catalog) {
  std::map<std::string, Entry*> unindexed;
  for (Entry& entry : catalog.snapshots) unindexed[entry.key] = &entry;
  std::vector<Entry*> asked;
  std::vector<std::vector<Entry*>> indexed;
  for (const Timeline& timeline : catalog.timelines) {
    std::vector<Entry*>& entries = indexed.emplace_back();
    for (const Base& base : timeline.bases)
      if (const auto found = unindexed.extract(base.snapshot)) entries.push_back(found.mapped());
    if (!entries.empty()) asked.push_back(entries.back());
  }
  asked.append_range(std::views::values(unindexed));
  RETURN_IF_ERROR(read_labels(work, asked));
  for (const auto& [timeline, entries] : std::views::zip(catalog.timelines, indexed)) {
    for (Entry* entry : entries) {
      entry->lineage = entries.back()->lineage;
      entry->lineage.cluster_id = timeline.cluster_id();  // a copy of the bucket may have dropped the labels
      entry->backup = entries.back()->backup;
    }
  }
  std::erase_if(catalog.snapshots, [](const Entry& entry) { return entry.key.empty(); });
  return {};
}

Result<StoredEpoch> end_of(const Work& work, const Timeline& timeline) {
  const Base& base = timeline.bases.back();
  StoredEpoch end{{timeline.cluster_id()}, base.revision, base.time};
  for (const Span& span : TRY(list_segments(work, LogNames(work.task.location.key).folder(timeline.name, base.folder))))
    if (span.last > end.revision) end = {end.lineage, span.last, span.time};
  return end;
}

}  // namespace

Catalog Catalog::of_epoch(std::uint64_t cluster_id) const {
  Catalog part = *this;
  std::erase_if(part.snapshots, [&](const Entry& entry) { return entry.lineage.cluster_id != cluster_id; });
  std::erase_if(part.timelines, [&](const Timeline& timeline) { return timeline.cluster_id() != cluster_id; });
  std::ranges::sort(part.snapshots, std::bind_back(precedes, wall_time()));
  return part;
}

Catalog Catalog::of_line(const Lineage& head) const {
  const auto distance = [&](const Timeline& timeline) -> std::optional<std::ptrdiff_t> {
    const std::uint64_t id = timeline.cluster_id();
    if (id == head.cluster_id) return -1;
    if (const Ancestor* ancestor = head.ancestor(id)) return ancestor - head.ancestors.data();
    const auto is_replaced = [&](const Entry& one) {
      return one.lineage.cluster_id == id && head.replaced(one.lineage);
    };
    return std::ranges::any_of(snapshots, is_replaced) ? std::optional(std::ssize(head.ancestors)) : std::nullopt;
  };
  Catalog part = *this;
  std::erase_if(part.timelines, [&](const Timeline& timeline) { return !distance(timeline); });
  std::ranges::stable_sort(part.timelines, std::greater(), distance);
  return part;
}

Result<Catalog> read_catalog(const Work& work) {
  const std::string& series = work.task.location.key;
  const LogNames names(series);
  // In this order, since a snapshot is stored before its entry.
  const auto index = TRY(work.store.list(names.index()));
  Catalog catalog{entries_of(series, TRY(work.store.list(series + "_v")))};
  catalog.timelines = TRY(names.timelines(index, catalog.snapshots));
  RETURN_IF_ERROR(describe_snapshots(work, catalog));
  for (Timeline& timeline : catalog.timelines)
    for (Base& base : timeline.bases)
      base.present = base.present && std::ranges::contains(catalog.snapshots, base.snapshot, &Entry::key);
  return catalog;
}

Result<std::vector<Span>> list_segments(const Work& work, const std::string& folder) {
  return work.store.list(folder).transform([&](const auto& objects) { return spans_of(folder, objects); });
}

Result<std::vector<StoredEpoch>> epochs_in(const Work& work, const Catalog& catalog) {
  std::map<std::uint64_t, StoredEpoch> by_id;
  const auto note = [&](const StoredEpoch& point) {
    StoredEpoch& epoch = by_id.try_emplace(point.lineage.cluster_id, point).first->second;
    if (!point.lineage.name.empty()) epoch.lineage = point.lineage;
    if (point.revision > epoch.revision) epoch = {epoch.lineage, point.revision, point.time};
  };
  for (const Entry& entry : catalog.snapshots) note({entry.lineage, entry.revision, entry.time});
  std::map<std::uint64_t, const Timeline*> last_timelines;
  for (const Timeline& timeline : catalog.timelines) last_timelines[timeline.cluster_id()] = &timeline;
  for (const Timeline* timeline : std::views::values(last_timelines)) note(TRY(end_of(work, *timeline)));
  auto epochs = std::ranges::to<std::vector>(std::views::values(by_id));
  std::ranges::sort(epochs, {}, &StoredEpoch::time);
  return epochs;
}

Result<api::Extent> extent_of(const Work& work, const Timeline& timeline) {
  const Base& first = *timeline.oldest_present();
  const StoredEpoch end = TRY(end_of(work, timeline));
  return api::Extent{timeline.cluster_id(), first.time, first.revision, end.time, end.revision};
}

}  // namespace etcdop::backup
