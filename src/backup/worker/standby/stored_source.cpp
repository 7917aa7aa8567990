#include "backup/worker/standby/stored_source.h"

#include <algorithm>

namespace etcdop::backup {

Result<StoredSource> find_stored_source(const Work& work, const FollowedLine& line,
                                        const std::set<std::string>& unusable) {
  const Location& location = work.task.location;
  if (!location.is_series && !location.key.ends_with('/') && !unusable.contains(location.key)) {
    const auto labels = work.store.labels(location.key);
    if (!failed_with(labels, Code::NotFound)) {
      const Description object = description_in(TRY(labels));
      return StoredSource{.lineage = object.lineage, .latest = {.snapshot = location.key, .revision = object.revision}};
    }
  }
  const Catalog catalog = TRY(read_catalog(work));
  const auto [epoch, doubt] = TRY(choose_source(TRY(epochs_in(work, catalog)), location.requester.cluster, line));
  Task task = work.task;
  task.location.requester = Requester::of_epoch(epoch.lineage.cluster_id);
  StoredSource source{epoch.lineage, doubt, catalog.of_epoch(epoch.lineage.cluster_id)};
  source.latest = TRY(plan_replay({task, work.store, work.report, work.stop}, source.catalog, unusable));
  if (source.latest.snapshot.empty()) return fail(Code::NotFound, "it holds no snapshot that can be read");
  return source;
}

Duration rest_after_survey(Duration took) { return std::clamp<Duration>(10 * took, 5s, 1min); }

// After a damaged snapshot, an earlier one and a longer replay give the very same state.
Result<Outcome> find_seed(const Work& work, const FindSeed& job) {
  std::optional<Error> passed_over;
  for (std::set<std::string> unusable;;) {
    const auto source = find_stored_source(work, job.line, unusable);
    if (!source) return fail(passed_over.value_or(source.error()));
    const ReplayPlan& plan = source->latest;
    if (passed_over && !plan.base) return fail(*passed_over);
    const auto discard = [](std::string_view) { return Result<>(); };
    auto seed = job.reads ? during(plan.snapshot, fetch(work, plan.snapshot, api::Phase::Verifying, discard))
                          : Outcome{.key = plan.snapshot};
    if (failed_with(seed, Code::Corrupt) || failed_with(seed, Code::NotFound)) {
      unusable.insert(plan.snapshot);
      passed_over = passed_over.value_or(seed.error());
      continue;
    }
    RETURN_IF_ERROR(seed);
    seed->revision = std::max(seed->revision, plan.base ? plan.base->revision : plan.revision);
    seed->source_revision = std::max(seed->revision, plan.revision);
    seed->cluster_id = source->lineage.cluster_id;
    seed->lineage = source->lineage;
    return seed;
  }
}

}  // namespace etcdop::backup
