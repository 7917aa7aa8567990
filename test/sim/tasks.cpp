#include "sim/tasks.h"

#include <algorithm>
#include <array>

#include "base/overloaded.h"
#include "plan/lifecycle/task_policy.h"
#include "sim/standby.h"

namespace etcdop::sim {
namespace {

using plan::AsyncTask;
using plan::Copy;
using Found = Result<plan::TaskResult>;

Found found(const World& world, Copy copy, const Result<protocol::Outcome>& outcome) {
  RETURN_IF_ERROR(outcome);
  return plan::result_of({.state = world.object->state}, std::move(copy), *outcome, world.now);
}

Found check(World& world, const Copy& copy) {
  return found(world, copy, inspect(world, copy.key, copy.place == Copy::Place::Scratch));
}

Found keep(World& world, const Copy& copy, const Snapshot& snapshot) {
  (copy.place == Copy::Place::Scratch ? world.store.scratch : world.store.objects).insert_or_assign(copy.key, snapshot);
  return check(world, copy);
}

Found rescue(World& world, const plan::RescueSurvivor& task) {
  const Pod* pod = world.pod(task.survivor);
  if (pod == nullptr || !pod->launcher || !world.reachable(*pod) || !pod->disk->intact())
    return fail(Code::Unavailable, "no answer");
  const bool has_store = !task.backup.empty() && !world.store.down;
  Found kept = keep(world, {has_store ? Copy::Place::Backup : Copy::Place::Scratch, task.survivor, task.survivor},
                    pod->disk->cluster->snapshot_at(pod->disk->index));
  if (kept && has_store) kept->finding = "bucket/" + task.survivor;
  return kept;
}

Found read_backup(World& world, const protocol::Requester& requester, bool read_through) {
  RETURN_IF_ERROR(start_worker(world));
  const BackedUp* latest = TRY(world.store.series->latest_for(requester));
  if (latest == nullptr) return read_through ? fail(Code::NotFound, "there is no snapshot") : Found();
  Copy copy{.key = latest->snapshot.sha256()};
  if (latest->complete_to <= world.now) copy.time = std::chrono::floor<std::chrono::seconds>(latest->complete_to);
  return read_through ? keep(world, copy, latest->snapshot) : found(world, copy, describe(copy.key, latest->snapshot));
}

Found delete_snapshot(World& world, const plan::DeleteSnapshot& task) {
  RETURN_IF_ERROR(start_worker(world));
  if (const auto object = world.store.objects.extract(task.object.substr(task.object.find('/') + 1)))
    check_deleted_snapshot(world, object.mapped());
  return {};
}

Found run_task(World& world, const AsyncTask& task) {
  const auto nothing = [](const auto&...) { return plan::TaskResult{}; };
  return std::visit(
      Overloaded{[&](const plan::RescueSurvivor& one) { return rescue(world, one); },
                 [&](const plan::SurveyBackup& one) { return read_backup(world, one.requester, false); },
                 [&](const plan::PrepareBackup& one) { return read_backup(world, one.requester, true); },
                 [&](const plan::CheckCopy& one) { return check(world, one.copy); },
                 [&](const plan::DeliverCopy& one) {
                   return deliver(world, one.copy.key, one.copy.place == Copy::Place::Scratch).transform(nothing);
                 },
                 [&](const plan::KeepSnapshot&) {
                   return start_worker(world, !world.object->spec.recovery.backup.empty()).transform(nothing);
                 },
                 [&](const plan::ProveBackup& one) {
                   return read_backup(world, protocol::Requester::of_epoch(one.cluster_id), true);
                 },
                 [&](const plan::DeleteSnapshot& one) { return delete_snapshot(world, one); },
                 [&](const plan::SurveySource&) { return found(world, {}, survey_source(world)); },
                 [&](const plan::PrepareSeed& one) {
                   return found(world, {.place = Copy::Place::Source, .source = one.source.name()},
                                prepare_seed(world, one.cluster_id));
                 },
                 [&](plan::MemberTask) { return Found(); }},
      task);
}

}  // namespace

bool TaskRunner::follow(World& world, const plan::AsyncTasks& tasks) {
  static constexpr std::array kNames{"rescue",        "survey", "prepare", "check",       "deliver",
                                     "keep",          "prove",  "delete",  "ask members", "survey the source",
                                     "prepare a seed"};
  if (known_.scope != tasks.scope) known_ = {tasks.scope};
  bool news = false;
  for (const AsyncTask& task : tasks.wanted) {
    const auto known = std::ranges::find(known_.outcomes, task, &plan::RecoveryInput::Outcome::task);
    const bool is_new = known == known_.outcomes.end();
    if ((!is_new && known->result && plan::repeat_after(task, 0) > 1h) || !world.luck.percent(world.pace)) continue;
    Found result = run_task(world, task);
    // A source that only takes writes is no news.
    if (!is_new && result && known->result && std::holds_alternative<plan::SurveySource>(task) &&
        known->result->copy.cluster_id == result->copy.cluster_id)
      known->result = result;
    if (!is_new && (result ? known->result && known->result->copy == result->copy
                           : failed_with(known->result, result.error().code)))
      continue;
    world.note("task {}: {}", kNames.at(task.index()),
               result ? std::to_string(result->copy.revision) : result.error().message);
    (is_new ? known_.outcomes.emplace_back(task) : *known).result = std::move(result);
    news = true;
  }
  return news;
}

void TaskRunner::note_answers(plan::Observed& observed, Time now) {
  const std::uint64_t cluster_id = observed.state ? observed.state->cluster_id : 0;
  if (std::exchange(sampled_cluster_, cluster_id) != cluster_id) samples_.clear();
  plan::note_sample(observed, now, samples_);
  observed.recovery.samples = samples_;
}

void TaskRunner::inform(plan::Observed& observed, Premises& premises) const {
  observed.recovery = known_;
  if (!observed.spec.recovery.backup.empty()) observed.recovery.current_backups = {observed.spec.recovery.backup};
  for (const auto& [task, result] : known_.outcomes) {
    const bool is_survey = std::holds_alternative<plan::SurveyBackup>(task);
    if (is_survey && result) premises.backup_as_surveyed = result->copy.revision;
    if (!result && (is_survey || std::holds_alternative<plan::PrepareBackup>(task))) premises.backup_unreadable = true;
  }
}

}  // namespace etcdop::sim
