#include "plan/backup/report.h"

namespace etcdop::plan::backup {
namespace {

// News is published at once, mere progress this often, and nothing while the cluster is idle.
constexpr Duration kPublishInterval = 3s;

// Beyond this a log is behind, whatever the cause.
Duration most_current_lag(const api::BackupSpec& spec) { return spec.max_lag + 4s; }

api::BackupStatus::ChangeLog& change_log(api::BackupStatus& status) {
  return status.change_log ? *status.change_log : status.change_log.emplace(api::BackupStatus::ChangeLog{});
}

// In steps of a tenth, so that a long outage causes few writes.
void write_lag(Duration lag, api::BackupStatus& status) {
  std::int64_t& shown = change_log(status).lag_seconds;
  if (const std::int64_t seconds = lag / 1s; seconds < shown || seconds > shown + (shown / 10)) shown = seconds;
}

void write_extent(const protocol::LogState& log, api::BackupStatus& status) {
  // The first point must be one that can be asked for.
  const auto rounded_up = [](Time time) -> Time { return std::chrono::ceil<std::chrono::seconds>(time); };
  status.restorable_from = rounded_up(log.from);
  status.restorable_from_revision = log.from_revision;
  status.restorable_revision = log.revision;
  if (log.complete_to) status.restorable_to = to_the_second(*log.complete_to);
  std::vector<api::Extent>& earlier = change_log(status).earlier_timelines = log.earlier;
  for (api::Extent& extent : earlier) {
    extent.from = rounded_up(extent.from);
    extent.to = std::max(extent.from, to_the_second(extent.to));
  }
  change_log(status).earlier_timelines_from = earlier.empty() ? std::nullopt : std::optional(earlier.front().from);
}

void note_log(const Observed& observed, const protocol::LogState& log, Time now, Plan& plan) {
  api::BackupStatus& status = plan.status;
  const Duration lag = lag_of(observed, plan, now);
  const bool current = log.problem.empty() && lag < most_current_lag(observed.spec);
  if (std::exchange(change_log(status).timeline, log.timeline) != log.timeline && !log.cause.empty()) {
    plan.events.push_back({"TimelineStarted", "the change log starts from a new snapshot, at revision " +
                                                  std::to_string(log.from_revision) + ": " + log.cause});
  }
  const std::string& problem = log.problem.empty() ? log.snapshot_problem : log.problem;
  if (problem.empty())
    note_success(Reason::Stored, status.last_snapshot.object, status);
  else if (note_setback({Code::Internal, problem}, status))
    plan.events.push_back({"BackupFailed", problem, true});
  status.phase = Phase::Streaming;
  status.change_log->current = current;
  api::set_condition(status.conditions,
                     {Type::Streaming, current, current ? Reason::Current : Reason::Behind, log.problem});
  // Once restorableTo is past the last change it need not move, since nothing has happened after it.
  const bool has_moved = !current || status.restorable_revision != log.revision ||
                         status.restorable_to <= log.changed || status.change_log->lag_seconds > 0;
  // What is no longer offered is about to be deleted, so that cannot wait.
  const bool starts_elsewhere = status.restorable_from_revision != log.from_revision ||
                                !std::ranges::equal(status.change_log->earlier_timelines, log.earlier, {},
                                                    &api::Extent::from_revision, &api::Extent::from_revision);
  if (status != observed.status || starts_elsewhere || (has_moved && now - plan.memory.published >= kPublishInterval)) {
    write_extent(log, status);
    write_lag(lag, status);
    plan.memory.published = now;
  }
}

}  // namespace

void note_last_snapshot(const protocol::Outcome& snapshot, const std::string& bucket, api::BackupStatus& status) {
  const std::string object = bucket + "/" + snapshot.key;
  status.last_snapshot.cluster_id = snapshot.cluster_id;
  if (snapshot.sha256.empty() && status.last_snapshot.object == object) return;
  status.etcd_revision = snapshot.revision;
  status.last_success = to_the_second(*snapshot.time);
  status.last_snapshot = {object, snapshot.size, snapshot.revision, snapshot.sha256, {}, snapshot.cluster_id};
  if (snapshot.sha256.empty()) return;
  status.last_snapshot.duration = snapshot.duration;
  status.etcd_version = snapshot.etcd_version;
}

void note_snapshot(const api::BackupSpec& spec, const protocol::Outcome& snapshot, const std::string& bucket,
                   Plan& plan) {
  api::BackupStatus& status = plan.status;
  note_last_snapshot(snapshot, bucket, status);
  if (snapshot.sha256.empty()) return;
  plan.events.push_back(
      {"BackupSucceeded", "stored " + status.last_snapshot.object + " (" + std::to_string(snapshot.size) + " bytes)"});

  const auto conclude = [&](Type type, Reason success, Reason failure, const std::string& problem) {
    api::set_condition(status.conditions, {type, problem.empty(), problem.empty() ? success : failure, problem});
    if (!problem.empty()) plan.events.push_back({name_of(failure), problem, true});
  };
  const std::string left_out = snapshot.lacks_v2_keys == true
                                   ? "etcd has keys in its v2 store, which no snapshot holds; copy them to the v3 API"
                                   : "";
  if (snapshot.lacks_v2_keys.has_value()) {
    conclude(Type::Complete, Reason::Complete, Reason::V2KeysLeftOut, left_out);
  } else {
    api::set_condition(status.conditions,
                       {Type::Complete, false, Reason::NotChecked, "etcd did not say whether it has v2 keys", true});
  }
  const std::string& unproven = snapshot.verify_problem.empty() ? left_out : snapshot.verify_problem;
  if (spec.verify) conclude(Type::Verified, Reason::Verified, Reason::VerificationFailed, unproven);
  if (snapshot.verify_unfinished)
    api::set_condition(status.conditions, {Type::Verified, false, Reason::NotChecked, unproven, true});
  if (snapshot.verified) status.last_verified = snapshot.verified;
  if (spec.retention != api::Retention{})
    conclude(Type::Pruned, Reason::Pruned, Reason::PruningFailed, snapshot.prune_problem);
}

bool note_check(const Result<>& found, Time now, Plan& plan) {
  api::Conditions& conditions = plan.status.conditions;
  Condition restorable{Type::Restorable, true, Reason::Checked, ""};
  const Condition* verified = api::find_condition(conditions, Type::Verified);
  if (!found) {
    const Error& error = found.error();
    // Credentials that can only write say nothing of what is stored, and neither does a store that is down.
    const bool is_unknown =
        error.code == Code::Forbidden || error.code == Code::Unavailable || error.code == Code::Internal;
    restorable = {Type::Restorable, false, is_unknown ? Reason::NotChecked : reason_for(error), error.message,
                  is_unknown};
  } else if (verified != nullptr && !verified->holds && !verified->unknown &&
             !plan.status.last_snapshot.sha256.empty() &&
             !std::ranges::contains(conditions, Reason::V2KeysLeftOut, &Condition::reason)) {
    restorable = {Type::Restorable, false, Reason::VerificationFailed, verified->message};
  }
  if (found) plan.status.last_checked = to_the_second(now);
  const bool is_damaged = !found && !restorable.unknown;
  if (is_damaged && !std::ranges::contains(conditions, restorable))
    plan.events.push_back({"BackupDamaged", restorable.message, true});
  if (!restorable.holds && !restorable.unknown) plan.memory.damaged = now;
  api::set_condition(conditions, restorable);
  plan.memory.next_check = now + (failed_with(found, Code::Unavailable) ? 30s : kCheckInterval);
  return is_damaged;
}

void note_interruption(const Observed& observed, Reason reason, const std::string& message, Time now, Plan& plan) {
  api::BackupStatus& status = plan.status;
  if (std::exchange(plan.memory.following, false) && change_log(status).timeline == plan.memory.log->timeline)
    write_extent(*plan.memory.log, status);
  change_log(status).current = false;
  write_lag(lag_of(observed, plan, now), status);
  api::set_condition(status.conditions, {Type::Streaming, false, reason, message});
}

Plan hear(const Observed& observed, const protocol::LogState& log, const std::string& bucket, Time now) {
  Plan plan{observed.status, observed.memory};
  plan.memory.log = log;
  plan.memory.following = true;
  if (log.snapshot) note_snapshot(observed.spec, *log.snapshot, bucket, plan);
  note_log(observed, log, now, plan);
  if (!log.damage.empty())
    note_check(fail(Code::Corrupt, log.damage), now, plan);
  else if (log.checked && now - *log.checked <= kCheckInterval)
    note_check({}, *log.checked, plan);
  else if (log.checked)
    note_check(fail(Code::Unavailable, "the store has not been read since " + format_time(*log.checked)), now, plan);
  if (plan.status.change_log->current) {
    plan.memory.failures = 0;
    plan.memory.warned_of.clear();
  }
  return plan;
}

Duration lag_of(const Observed& observed, const Plan& plan, Time now) {
  const auto& log = plan.memory.log;
  const Time since = log && log->complete_to ? *log->complete_to : plan.status.restorable_to.value_or(observed.created);
  const Duration age = std::max<Duration>(now - since, 0s);
  return plan.memory.following && log->idle && age < most_current_lag(observed.spec) ? 0s : age;
}

}  // namespace etcdop::plan::backup
