#include "backup/worker/stored_log.h"

#include <algorithm>
#include <format>

#include "backup/worker/replay_plan.h"

namespace etcdop::backup {
namespace {

constexpr std::size_t kMostEarlierTimelines = 20;  // that the status lists

// Those from the oldest snapshot to the newest, which the status says can be restored too. One listing has them all.
Result<> check_older_segments(const Work& work, const Timeline& timeline) {
  const Base* oldest = timeline.oldest_present();
  if (oldest == nullptr || oldest == &timeline.bases.back()) return {};
  const LogNames names(work.task.location.key);
  std::map<std::string, std::vector<store::Object>> folders;
  for (store::Object& object : TRY(work.store.list(names.folders(timeline.name))))
    folders[object.key.substr(0, object.key.rfind('/') + 1)].push_back(std::move(object));
  std::int64_t reached = oldest->revision;
  for (const auto& [folder, objects] : folders)
    for (const Span& span : spans_of(folder, objects))
      if (span.first <= reached + 1) reached = std::max(reached, span.last);
  if (reached >= timeline.bases.back().revision) return {};
  return fail(Code::Corrupt, std::format("the segment with revision {} is missing from {}/{}", reached + 1,
                                         work.task.location.store.bucket, names.folders(timeline.name)));
}

}  // namespace

Result<> check_chain(const Work& work, const Catalog& catalog, const std::string& snapshot,
                     const std::map<std::string, std::int64_t>& sizes) {
  const std::string where = work.task.location.store.bucket + "/";
  const auto entry = std::ranges::find(catalog.snapshots, snapshot, &Entry::key);
  if (entry == catalog.snapshots.end()) return fail(Code::Corrupt, "snapshot " + where + snapshot + " is missing");
  const ReplayPlan plan = TRY(plan_replay(work, catalog));
  if (!plan.gap.empty()) return fail(Code::Corrupt, plan.gap);
  std::vector<store::Object> chain{{snapshot, entry->size}};
  for (const Span& span : plan.segments) chain.push_back({span.key, span.size});
  for (const auto& [key, size] : chain)
    if (sizes.contains(key) && sizes.at(key) != size)
      return fail(Code::Corrupt, std::format("{}{} has {} bytes, and {} were stored", where, key, size, sizes.at(key)));
  for (const Timeline& timeline : catalog.timelines)
    if (timeline.name == work.task.location.reported_timeline) RETURN_IF_ERROR(check_older_segments(work, timeline));
  return without_value(during(plan.snapshot, peek(work, plan.snapshot)));
}

Result<> note_extent(const Work& work, const Catalog& catalog, LogState& state) {
  const Lineage lineage = lineage_for(work.task, Timeline{state.timeline}.cluster_id());
  std::vector<Timeline> earlier = catalog.of_line(lineage).timelines;
  std::erase_if(earlier, [](const Timeline& timeline) { return timeline.oldest_present() == nullptr; });
  if (const auto own = std::ranges::find(earlier, state.timeline, &Timeline::name); own != earlier.end()) {
    state.from = own->oldest_present()->time;
    state.from_revision = own->oldest_present()->revision;
    earlier.erase(own);
  }
  // The first stays, since it says how far back anything can be restored.
  if (earlier.size() > kMostEarlierTimelines)
    earlier.erase(earlier.begin() + 1, earlier.end() - kMostEarlierTimelines + 1);
  state.earlier.clear();
  for (const Timeline& timeline : earlier) state.earlier.push_back(TRY(extent_of(work, timeline)));
  return {};
}

}  // namespace etcdop::backup
