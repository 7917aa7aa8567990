#include "plan/backup/plan.h"

#include <format>

#include "api/names.h"
#include "base/text.h"
#include "plan/backup/report.h"

namespace etcdop::plan::backup {
namespace {

// A cluster that comes back should be protected again within a second or so.
constexpr Duration kEagerTime = 10min;
constexpr Duration kOrdinaryWait = 5min;
// How soon a periodic backup sees that its cluster is in a new epoch.
constexpr Duration kLongestRest = 30s;

void note_span(const api::BackupSpec& spec, const protocol::Outcome& newest, api::BackupStatus& status) {
  const bool keeps_all = spec.is_series() && spec.retention == api::Retention{};
  const std::optional<Time> oldest = newest.oldest || !keeps_all ? newest.oldest : status.restorable_from;
  status.restorable_from = to_the_second(oldest.value_or(*newest.time));
  status.restorable_to = to_the_second(*newest.time);
  status.restorable_revision = newest.revision;
}

void note_restorable(const Observed& observed, const protocol::Outcome& newest, Time now, Plan& plan) {
  plan.memory.last_run = std::min(*newest.time, now);
  plan.memory.next_check = {};
  note_snapshot(observed.spec, newest, observed.done->bucket, plan);
  note_span(observed.spec, newest, plan.status);
  note_success(Reason::Stored, plan.status.last_snapshot.object, plan.status);
}

// The next run is computed from the newest snapshot in the bucket, so restarts neither delay a snapshot nor add one.
Result<> take_in(const Observed& observed, Time now, Plan& plan) {
  const Result<protocol::Outcome>& outcome = observed.done->outcome;
  const bool asked_store = observed.done->step == Step::Survey && !observed.done->bucket.empty();
  if (asked_store && failed_with(outcome, Code::Forbidden)) {
    plan.memory.last_run = plan.status.last_success;  // credentials that can only write
  } else if (!asked_store || (!failed_with(outcome, Code::NotFound) && !failed_with(outcome, Code::Conflict))) {
    // Otherwise nothing there is this cluster's, or a snapshot will say what to do about the bucket.
    RETURN_IF_ERROR(outcome);
    if (outcome->time) note_restorable(observed, *outcome, now, plan);
  }
  plan.memory.surveyed = true;
  return {};
}

void take_in_check(const Observed& observed, const Result<protocol::Outcome>& outcome, Time now, Plan& plan) {
  const api::BackupStatus::Snapshot& last = plan.status.last_snapshot;
  const Result<> found = outcome.and_then([&](const protocol::Outcome& seen) -> Result<> {
    if (seen.key.empty()) return fail(Code::NotFound, last.object + " is missing");
    if (!seen.damage.empty()) return fail(Code::Corrupt, seen.damage);
    if (observed.spec.continuous || seen.size == 0 || last.size == 0 || seen.size == last.size) return {};
    return fail(Code::Corrupt, std::format("{} has {} bytes, and {} were stored", last.object, seen.size, last.size));
  });
  // A store that spoils whatever it is given must not cause a storm of snapshots.
  if (note_check(found, now, plan) && now - plan.memory.repaired >= kCheckInterval) {
    plan.memory.repaired = now;
    plan.memory.last_run.reset();
  }
}

void note_failure(const Error& error, bool may_warn, Time now, Plan& plan) {
  Memory& memory = plan.memory;
  if (memory.failures++ == 0) {
    memory.failing_since = now;
    memory.warned_of.clear();
  }
  note_setback(error, plan.status);
  // A backup that is applied with its cluster and its Secrets has to wait for them.
  if (error.code == Code::NotReady && now - memory.failing_since < kOrdinaryWait) return;
  if (may_warn && std::exchange(memory.warned_of, error.message) != error.message)
    plan.events.push_back({"BackupFailed", error.message, true});
}

void retry(const api::BackupSpec& spec, const Error& error, Time now, Plan& plan) {
  note_failure(error, /*may_warn=*/true, now, plan);
  plan.again = backoff(plan.memory.failures, 1s, error.code == Code::NotReady ? 30s : kCheckInterval);
  if (spec.schedule.interval > 0s) plan.again = std::min(*plan.again, spec.schedule.interval);
  plan.status.next_run = to_the_second(now + *plan.again);
}

void plan_snapshots(const Observed& observed, Time now, Plan& plan) {
  const api::Schedule& schedule = observed.spec.schedule;
  api::BackupStatus& status = plan.status;
  status.change_log.reset();
  status.restorable_from_revision = 0;
  std::erase_if(status.conditions, [](const Condition& condition) { return condition.type == Type::Streaming; });

  if (const Result<> ran = observed.done ? take_in(observed, now, plan) : Result<>(); !ran)
    return retry(observed.spec, ran.error(), now, plan);
  const Time next = schedule.next_run(plan.memory.last_run, now);
  // Each epoch starts with a snapshot.
  const bool is_new_epoch = observed.cluster_id != 0 && status.last_snapshot.cluster_id != observed.cluster_id;
  const bool has_just_run = observed.done && observed.done->step == Step::TakeSnapshot;
  if (!schedule.periodic() && status.succeeded) {
    status.phase = Phase::Succeeded;
    status.reason.clear();
  } else if (schedule.periodic() && !plan.memory.surveyed) {
    plan.step = Step::Survey;
    return;
  } else if (!schedule.periodic() || ((next <= now || is_new_epoch) && !has_just_run)) {
    plan.step = Step::TakeSnapshot;
    return;
  } else {
    status.phase = Phase::Scheduled;
    status.next_run = to_the_second(next);
    plan.again = std::clamp<Duration>(next - now, 0s, kLongestRest);
  }
  plan.memory.failures = 0;
  if (check_is_due(plan.status, plan.memory, now))
    plan.step = Step::Check;
  else if (!status.last_snapshot.object.empty())
    plan.again = std::min<Duration>(plan.again.value_or(kCheckInterval), plan.memory.next_check - now);
}

// Nothing more is stored, and what is there is still checked.
void plan_suspension(const Observed& observed, Time now, Plan& plan) {
  plan.status.phase = Phase::Suspended;
  plan.status.next_run.reset();
  if (observed.spec.continuous) note_interruption(observed, Reason::Suspended, "spec.suspend is true", now, plan);
  if (check_is_due(plan.status, plan.memory, now))
    plan.step = Step::Check;
  else if (!plan.status.last_snapshot.object.empty())
    plan.again = plan.memory.next_check - now;
}

// A manifest can lose a field by mistake. So backups go on under the old key until the user consents to plaintext.
// Says whether that consent is awaited.
bool keep_encryption(const Observed& observed, Time now, Plan& plan) {
  api::BackupStatus::Encryption& kept = plan.status.encryption;
  const std::string& asked = observed.spec.encryption_secret;
  const std::string consent = "plaintext-" + to_hex(stable_hash(kept.secret + format_time(kept.since))).substr(0, 8);
  if (!asked.empty() && asked != kept.secret) kept = {asked, to_the_second(now)};
  if (asked.empty() && observed.approval == consent) kept = {};
  if (kept.secret == asked) return false;
  const Condition question{
      Type::Valid, false, Reason::AwaitingApproval,
      std::format("spec.encryptionSecret is gone, and backups are still encrypted with Secret {}. Put it back, or to "
                  "store plaintext: kubectl -n {} annotate --overwrite etcdbackup {} {}={}",
                  kept.secret, observed.namespace_name, observed.name, api::kApproveAnnotation, consent)};
  if (!std::ranges::contains(plan.status.conditions, question))
    plan.events.push_back({name_of(question.reason), question.message, true});
  api::set_condition(plan.status.conditions, question);
  return true;
}

// Its worker times its own snapshots.
void plan_change_log(const Observed& observed, Time now, Plan& plan) {
  if (!observed.done || observed.done->outcome) {
    plan.step = Step::FollowLog;
    return;
  }
  const Error& error = observed.done->outcome.error();
  const Memory& memory = plan.memory;
  note_failure(error, /*may_warn=*/memory.failures > 0, now, plan);  // the first may be no more than an election
  note_interruption(observed, reason_for(error), error.message, now, plan);
  plan.again =
      observed.done->bucket.empty() ? 500ms : backoff(memory.failures, 100ms, error.code == Code::NotReady ? 2s : 5s);
  if (now - memory.failing_since > kEagerTime) plan.again = 5s;
}

}  // namespace

bool check_is_due(const api::BackupStatus& status, const Memory& memory, Time now) {
  return !status.last_snapshot.object.empty() && now >= memory.next_check;
}

void note_pruning(const api::BackupSpec& spec, const protocol::Outcome& newest, const std::string& bucket,
                  api::BackupStatus& status) {
  note_last_snapshot(newest, bucket, status);
  if (!spec.continuous) note_span(spec, newest, status);  // a change log has reported its own
}

Plan hear_check(const Observed& observed, const Result<protocol::Outcome>& outcome, Time now) {
  Plan plan{observed.status, observed.memory};
  // Retention may have just taken it, since there is a new one. The check after this snapshot will tell.
  const bool is_gone = failed_with(outcome, Code::NotFound) || (outcome && outcome->key.empty());
  const Error unsure{Code::Unavailable,
                     observed.status.last_snapshot.object + " is gone, and a new snapshot is being stored"};
  take_in_check(observed, is_gone ? fail(unsure) : outcome, now, plan);
  return plan;
}

Plan make_plan(const Observed& observed, Time now) {
  const api::BackupSpec& spec = observed.spec;
  Plan plan{observed.status, observed.memory};
  api::BackupStatus& status = plan.status;
  if (observed.deleting) {
    if (!observed.done) plan.step = Step::RemoveFinalizer;
    plan.again = 5s;
    return plan;
  }
  // Only the legacy operator leaves a reason with no phase, and it never tried again.
  if (!spec.is_series() && !status.phase && !status.reason.empty()) return plan;
  if (!spec.schedule.periodic() || spec.continuous || !observed.findings.errors.empty()) status.next_run.reset();
  if (!spec.verify) std::erase_if(status.conditions, [](const Condition& one) { return one.type == Type::Verified; });
  const bool awaits_consent = observed.findings.errors.empty() && keep_encryption(observed, now, plan);
  if (awaits_consent || validate(observed.findings, status, plan.events)) {
    Observed rest = observed;
    if (observed.done && observed.done->step == Step::Check) {
      take_in_check(observed, observed.done->outcome, now, plan);
      rest.done.reset();
    }
    // What is stored matters most while nothing more can be.
    if (!observed.done && plan.memory.failures > 0 && check_is_due(plan.status, plan.memory, now))
      plan.step = Step::Check;
    else if (spec.suspend && (spec.is_series() || !status.succeeded))
      plan_suspension(rest, now, plan);
    else
      (spec.continuous ? plan_change_log : plan_snapshots)(rest, now, plan);
    return plan;
  }
  status.succeeded &= !spec.is_series();
  if (!status.last_snapshot.object.empty())
    api::set_condition(status.conditions, {Type::Restorable, false, Reason::NotChecked, "the spec is not valid", true});
  if (spec.continuous) {
    note_interruption(observed, Reason::InvalidSpec, "", now, plan);
    plan.again = 10s;  // for the lag
  }
  return plan;
}

}  // namespace etcdop::plan::backup
