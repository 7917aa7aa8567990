// What the planner of an EtcdBackup does, from its first look to its next rest.

#include <gtest/gtest.h>
#include <array>

#include "base/text.h"
#include "plan/backup/plan.h"

namespace etcdop::plan::backup {
namespace {

// An EtcdBackup, and a store and a cluster that answer as they are set to.
struct BackupRig {
  void every(Duration interval) { observed.spec.schedule.interval = interval; }
  void stored(Duration ago) { survey = protocol::Outcome{.key = "old", .revision = 5, .time = now - ago}; }
  void follow() { observed.spec.continuous = true; }

  void take(const Plan& plan) {
    observed.status = plan.status;
    observed.memory = plan.memory;
  }

  // Its worker reports once, and then ends if it is set to.
  void hear_log() {
    take(hear(observed, {.timeline = "t", .revision = 9, .complete_to = now - lag, .problem = log_problem}, "b", now));
  }

  // Damage is found once, since a new snapshot repairs it.
  Result<protocol::Outcome> check() { return std::exchange(found, protocol::Outcome{.key = "there"}); }

  // Runs it to its rest, and lets time pass.
  void after(Duration time) {
    story();
    observed.done.reset();
    snapshot->time = now += time;
  }

  std::string story() {
    std::string text;
    for (int round = 0; round < 6; ++round) {
      const Plan plan = make_plan(observed, now);
      take(plan);
      if (!plan.step) return text + status() + (plan.again ? ", again in " + format_duration(*plan.again) : "");
      text += std::array{"survey", "snapshot", "check", "follow", "remove the finalizer"}.at(
                  std::to_underlying(*plan.step)) +
              std::string(" > ");
      if (plan.step == Step::FollowLog) hear_log();
      if (plan.step == Step::FollowLog && snapshot) return text + status();
      observed.done = {*plan.step,
                       plan.step == Step::Survey  ? survey
                       : plan.step == Step::Check ? check()
                                                  : snapshot,
                       "b"};
    }
    return text + "and so on";
  }

  // With each condition that does not hold.
  [[nodiscard]] std::string status() const {
    const api::BackupStatus& now_is = observed.status;
    std::string text = now_is.phase ? name_of(*now_is.phase) : "untouched";
    if (now_is.restorable_revision != 0) text += " at " + std::to_string(now_is.restorable_revision);
    for (const Condition& one : now_is.conditions)
      if (!one.holds) text += " (" + name_of(one.type) + ": " + name_of(one.reason) + ")";
    return text;
  }

  Time now{1000h};
  Observed observed{.created = now};
  Result<protocol::Outcome> survey;
  Result<protocol::Outcome> snapshot = protocol::Outcome{
      .key = "new", .size = 100, .sha256 = "sha", .revision = 9, .lacks_v2_keys = false, .cluster_id = 1, .time = now};
  Result<protocol::Outcome> found = protocol::Outcome{.key = "there"};
  Duration lag{};
  std::string log_problem;
};

struct BackupScenario {
  std::string_view name;
  void (*arrange)(BackupRig& backup);
  std::string_view story;  // its steps, and then its status
};

// clang-format off
const std::vector<BackupScenario> backup_scenarios{
    // Once
    {"it is taken once, and checked from then on",
     [](BackupRig&) {},
     "snapshot > check > Succeeded at 9, again in 4m"},
    {"a restarted operator does not take it again",
     [](BackupRig& b) { b.story(); b.observed.memory = {}; b.observed.done.reset(); },
     "check > Succeeded at 9, again in 4m"},
    {"a store that is down is tried again",
     [](BackupRig& b) { b.snapshot = fail(Code::Unavailable, "down"); },
     "snapshot > Retrying (Succeeded: Unavailable), again in 1s"},
    {"a cluster without a quorum is waited for",
     [](BackupRig& b) { b.snapshot = fail(Code::NotReady, "no quorum"); },
     "snapshot > Waiting (Succeeded: Waiting), again in 1s"},
    {"an invalid spec waits for an edit",
     [](BackupRig& b) { b.observed.findings.errors = {"wrong"}; },
     "Invalid (Valid: InvalidSpec)"},
    {"what coreos/etcd-operator gave up on stays so",
     [](BackupRig& b) { b.observed.status.reason = "failed in 2019"; },
     "untouched"},
    {"its finalizer is removed",
     [](BackupRig& b) { b.observed.deleting = true; },
     "remove the finalizer > untouched, again in 5s"},

    // What a snapshot is worth
    {"it failed its verification",
     [](BackupRig& b) { b.observed.spec.verify = true; b.snapshot->verify_problem = "bad"; },
     "snapshot > check > Succeeded at 9 (Verified: VerificationFailed) (Restorable: VerificationFailed), again in 4m"},
    {"which is forgotten once verify is off",
     [](BackupRig& b) { b.observed.spec.verify = true; b.snapshot->verify_problem = "bad"; b.after(4min); b.observed.spec.verify = false; },
     "check > Succeeded at 9, again in 4m"},
    {"it lacks the v2 keys",
     [](BackupRig& b) { b.snapshot->lacks_v2_keys = true; },
     "snapshot > check > Succeeded at 9 (Complete: V2KeysLeftOut), again in 4m"},
    {"nobody knows whether it does",
     [](BackupRig& b) { b.snapshot->lacks_v2_keys.reset(); },
     "snapshot > check > Succeeded at 9 (Complete: NotChecked), again in 4m"},
    {"older ones could not be pruned",
     [](BackupRig& b) { b.observed.spec.retention = {2}; b.snapshot->prune_problem = "denied"; },
     "snapshot > check > Succeeded at 9 (Pruned: PruningFailed), again in 4m"},

    // Periodic
    {"the first is due at once",
     [](BackupRig& b) { b.every(5min); },
     "survey > snapshot > check > Scheduled at 9, again in 30s"},
    {"a restart adds no snapshot",
     [](BackupRig& b) { b.every(5min); b.stored(1min); },
     "survey > check > Scheduled at 5, again in 30s"},
    {"one makes up for all that were missed",
     [](BackupRig& b) { b.every(5min); b.stored(24h); },
     "survey > snapshot > check > Scheduled at 9, again in 30s"},
    {"a failure leaves the last good one restorable",
     [](BackupRig& b) { b.every(5min); b.stored(1h); b.snapshot = fail(Code::Unavailable, "down"); },
     "survey > snapshot > Retrying at 5 (Succeeded: Unavailable), again in 1s"},
    {"credentials that can only write will do",
     [](BackupRig& b) { b.every(5min); b.survey = fail(Code::Forbidden, "no listing"); },
     "survey > snapshot > check > Scheduled at 9, again in 30s"},
    {"a store that cannot be read is not written to",
     [](BackupRig& b) { b.every(5min); b.survey = fail(Code::Unavailable, "down"); },
     "survey > Retrying (Succeeded: Unavailable), again in 1s"},

    {"a new epoch starts with a snapshot",
     [](BackupRig& b) { b.every(24h); b.stored(1min); b.observed.cluster_id = 1; },
     "survey > snapshot > check > Scheduled at 9, again in 30s"},
    {"the snapshots of other clusters say nothing of when one is due",
     [](BackupRig& b) { b.every(24h); b.survey = fail(Code::Conflict, "two others"); },
     "survey > snapshot > check > Scheduled at 9, again in 30s"},

    // Restorable means checked
    {"a single snapshot has gone",
     [](BackupRig& b) { b.after(4min); b.found = protocol::Outcome{}; },
     "check > Succeeded at 9 (Restorable: NotFound), again in 4m"},
    {"or has been cut short",
     [](BackupRig& b) { b.after(4min); b.found->size = 50; },
     "check > Succeeded at 9 (Restorable: Corrupt), again in 4m"},
    {"or the key no longer fits",
     [](BackupRig& b) { b.after(4min); b.found = fail(Code::Invalid, "wrong key"); },
     "check > Succeeded at 9 (Restorable: Misconfigured), again in 4m"},
    {"a store that is down shows nothing",
     [](BackupRig& b) { b.after(4min); b.found = fail(Code::Unavailable, "down"); },
     "check > Succeeded at 9 (Restorable: NotChecked), again in 30s"},
    {"a periodic backup repairs the damage",
     [](BackupRig& b) { b.every(24h); b.after(4min); b.found = protocol::Outcome{}; },
     "check > snapshot > check > Scheduled at 9, again in 30s"},
    {"and goes on checking while it cannot",
     [](BackupRig& b) { b.every(1min); b.after(1min); b.snapshot = fail(Code::NotReady, "no quorum"); b.story();
                        b.observed.done.reset(); b.now += 4min; b.found = protocol::Outcome{}; },
     "check > snapshot > Waiting at 9 (Succeeded: Waiting) (Restorable: NotFound), again in 2s"},

    // Continuous
    {"it keeps up",
     [](BackupRig& b) { b.follow(); },
     "follow > Streaming at 9"},
    {"it lags",
     [](BackupRig& b) { b.follow(); b.lag = 6s; },
     "follow > Streaming at 9 (Streaming: Behind)"},
    {"it cannot store the changes",
     [](BackupRig& b) { b.follow(); b.log_problem = "denied"; },
     "follow > Streaming at 9 (Succeeded: Error) (Streaming: Behind)"},
    {"its worker dies",
     [](BackupRig& b) { b.follow(); b.snapshot = fail(Code::Internal, "killed"); },
     "follow > Retrying at 9 (Succeeded: Error) (Streaming: Error), again in 100ms"},
    {"an invalid edit stops it, and says so",
     [](BackupRig& b) { b.follow(); b.story(); b.observed.findings.errors = {"wrong"}; },
     "Invalid at 9 (Valid: InvalidSpec) (Streaming: InvalidSpec), again in 10s"},

    // Suspended
    {"it takes nothing",
     [](BackupRig& b) { b.observed.spec.suspend = true; },
     "Suspended"},
    {"what it has stored is still checked",
     [](BackupRig& b) { b.every(1min); b.after(4min); b.observed.spec.suspend = true; b.found = protocol::Outcome{}; },
     "check > Suspended at 9 (Restorable: NotFound), again in 4m"},
    {"a change log says that it has stopped",
     [](BackupRig& b) { b.follow(); b.story(); b.observed.spec.suspend = true; },
     "Suspended at 9 (Streaming: Suspended)"},
};
// clang-format on

TEST(BackupPlanner, ChecksTheStoreDuringALongSnapshotToo) {
  BackupRig backup;
  backup.every(1h);
  backup.after(1h);
  const Time checked = backup.observed.status.last_checked.value();
  ASSERT_TRUE(check_is_due(backup.observed.status, backup.observed.memory, backup.now));
  const auto after = [&](const Result<protocol::Outcome>& found) {
    const api::BackupStatus status = hear_check(backup.observed, found, backup.now).status;
    const Condition& restorable = *api::find_condition(status.conditions, Type::Restorable);
    return std::pair(restorable.reason, status.last_checked);
  };
  EXPECT_EQ(after(protocol::Outcome{.key = "there"}), std::pair(Reason::Checked, std::optional(backup.now)));
  EXPECT_EQ(after(fail(Code::Corrupt, "it is truncated")), std::pair(Reason::Corrupt, std::optional(checked)));
  EXPECT_EQ(after(protocol::Outcome{}), std::pair(Reason::NotChecked, std::optional(checked)));
}

TEST(BackupPlanner, StopsOfferingSnapshotsBeforeTheyArePruned) {
  BackupRig backup;
  backup.every(1h);
  backup.observed.spec.retention = {2};
  backup.after(2h);
  api::BackupStatus status = backup.observed.status;
  const protocol::Outcome newest{
      .key = "newest", .sha256 = "sha", .revision = 12, .time = backup.now, .oldest = backup.now - 1h};
  note_pruning(backup.observed.spec, newest, "b", status);
  EXPECT_EQ(status.restorable_from, newest.oldest);
  EXPECT_EQ(status.restorable_to, newest.time);
  EXPECT_EQ(status.last_snapshot.object, "b/newest");
}

TEST(BackupPlanner, PublishesALaterStartOfALogAtOnceAndMereProgressLater) {
  BackupRig backup;
  backup.follow();
  protocol::LogState log{.timeline = "t", .revision = 9, .complete_to = backup.now, .from_revision = 2};
  log.earlier.push_back({.from_revision = 1});
  const auto published = [&] {
    backup.take(hear(backup.observed, log, "b", backup.now));
    return backup.observed.status;
  };
  EXPECT_EQ(published().restorable_revision, 9);
  log.revision = 10;
  EXPECT_EQ(published().restorable_revision, 9);
  log.earlier.clear();
  EXPECT_TRUE(published().change_log->earlier_timelines.empty());
  log.from_revision = 8;
  EXPECT_EQ(published().restorable_from_revision, 8);
}

TEST(BackupPlanner, Scenarios) {
  for (const BackupScenario& scenario : backup_scenarios) {
    BackupRig backup;
    scenario.arrange(backup);
    EXPECT_EQ(backup.story(), scenario.story) << scenario.name;
  }
}

}  // namespace
}  // namespace etcdop::plan::backup
