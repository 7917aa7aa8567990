// What the planner of an EtcdRestore does, from its first look to its next rest.

#include <gtest/gtest.h>

#include "base/overloaded.h"
#include "plan/restore/plan.h"
#include "unit/plan/rig.h"

namespace etcdop::plan::restore {
namespace {

// An EtcdRestore into a healthy cluster on emptyDir, at 3.5, which obeys a request as far as it is set to.
struct RestoreRig : Rig {
  using Outcome = Result<protocol::Outcome>;
  enum class Obeys { NotYet, UpToDelivery, ToTheEnd };

  RestoreRig() { run({5, 37}); }

  void request(const std::optional<RestoreRequest>& request) {
    exists = true;
    observed.restore = request;
    if (!request || obeys == Obeys::NotYet) return;
    observed.state->restores.push_back(request->id);
    if (request->keys) return;
    observed.state->restore_snapshot = request->restore_snapshot;
    observed.state->last_recovery = {now, "EtcdRestore " + request->name};
    stop_etcd(0, State::Empty);
    launcher(0).nonce = "nonce";
  }

  Outcome deliver() {
    if (!delivery) return delivery;
    launcher(0).unpacked_sha256 = "sha";
    if (obeys == Obeys::ToTheEnd) observed.state->restore_snapshot.reset();
    if (!recovered_from.empty()) observed.state->last_recovery->source = recovered_from;
    return {};
  }

  Outcome work(const Step& step, std::string& text) {
    const auto say = [&](const char* what, Outcome outcome = {}) { return text += what + std::string(" > "), outcome; };
    return std::visit(
        Overloaded{
            [&](const Verify&) { return say("verify", backup); }, [&](const Survey&) { return say("survey"); },
            [&](const KeepPresentData&) { return say("keep", copy); },
            [&](const SetRequest& set) { return request(set.request), say(set.request ? "request" : "withdraw"); },
            [&](const CreateCluster& create) { return request(create.request), say("create"); },
            [&](const Deliver&) { return say("deliver", deliver()); },
            [&](const RewriteKeys&) { return say("rewrite", rewritten); },
            [&](const DeleteSelf&) { return say("delete"); }},
        step);
  }

  std::string story() {
    std::string text;
    for (int round = 0; round < 10; ++round) {
      restore.target = Target{observed, "", other_restore_runs, earlier_epoch_serves};
      if (!exists) restore.target = fail(Code::NotFound, "none");
      const Plan next = restore::make_plan(restore, settings, now);
      restore.status = next.status;
      restore.memory = next.memory;
      restore.done.reset();
      EXPECT_EQ(next.status.succeeded && next.status.phase, next.status.phase == Phase::Succeeded);
      if (next.step) restore.done = {*next.step, work(*next.step, text), "b"};
      if (!next.step && next.again != 0s) return text + (next.status.phase ? name_of(*next.status.phase) : "untouched");
    }
    return text + "and so on";
  }

  // The same manifest, as a new object.
  void apply_again() {
    story();
    restore = {.name = "r", .uid = "second", .spec = restore.spec, .bucket = "b"};
  }

  Observed restore{.name = "r", .uid = "first", .spec = {"db"}, .spec_hash = "hash", .bucket = "b"};
  Outcome backup = protocol::Outcome{.key = "k", .sha256 = "sha", .revision = 9, .minor = 5};
  Outcome copy;
  Outcome delivery;
  Outcome rewritten;
  Obeys obeys = Obeys::ToTheEnd;
  bool exists = true;
  bool other_restore_runs = false;
  bool earlier_epoch_serves = false;
  std::string recovered_from;
};

struct RestoreScenario {
  std::string_view name;
  void (*arrange)(RestoreRig& restore);
  std::string_view story;  // its steps, and then its phase
};

// clang-format off
const std::vector<RestoreScenario> restore_scenarios{
    {"all goes well",
     [](RestoreRig&) {},
     "verify > survey > keep > request > deliver > withdraw > Succeeded"},
    {"a new cluster is born with its request",
     [](RestoreRig& r) { r.exists = false; r.restore.spec.cluster_spec = R"({"size":3})"; },
     "verify > survey > create > deliver > withdraw > Succeeded"},
    {"it deletes itself when asked to",
     [](RestoreRig& r) { r.restore.spec.time_to_live = 0s; },
     "verify > survey > keep > request > deliver > withdraw > delete > Succeeded"},

    // Rule 6: the cluster is touched only once the backup is verified
    {"the backup is missing",
     [](RestoreRig& r) { r.backup = fail(Code::NotFound, "none"); },
     "verify > Failed"},
    {"it is damaged",
     [](RestoreRig& r) { r.backup = fail(Code::Corrupt, "bad"); },
     "verify > Failed"},
    {"it is from a newer etcd",
     [](RestoreRig& r) { r.backup->minor = 6; },
     "verify > Failed"},
    {"one that turns up later is not restored",
     [](RestoreRig& r) { r.backup = fail(Code::NotFound, "none"); r.story(); r.backup = protocol::Outcome{}; },
     "Failed"},
    {"the store is down",
     [](RestoreRig& r) { r.backup = fail(Code::Unavailable, "down"); },
     "verify > Retrying"},
    {"its Secret is missing",
     [](RestoreRig& r) { r.restore.bucket = fail(Code::NotReady, "no Secret"); },
     "Waiting"},
    {"the point is in the future",
     [](RestoreRig& r) { r.restore.spec.point.time = r.now + 1h; },
     "Failed"},
    {"the spec is invalid",
     [](RestoreRig& r) { r.restore.findings.errors = {"wrong"}; },
     "Invalid"},

    {"two clusters' data could be meant",
     [](RestoreRig& r) { r.backup = fail(Code::Conflict, "two"); },
     "verify > Failed"},
    {"the log has yet to reach the point, and its cluster has gone on",
     [](RestoreRig& r) { r.restore.spec.point.time = r.now - 1min; r.observed.pods[0].etcd->revision = 10;
                         r.backup = protocol::Outcome{.cluster_id = 7, .source_revision = 9, .log_ends_early = true}; },
     "verify > survey > Waiting"},
    {"one that has waited for a day has lapsed",
     [](RestoreRig& r) { r.restore.bucket = fail(Code::NotReady, "no Secret"); r.story(); r.now += 25h; r.restore.bucket = "b"; },
     "Failed"},

    // The present data
    {"it is on emptyDir, and cannot be copied",
     [](RestoreRig& r) { r.copy = fail(Code::Unavailable, "down"); },
     "verify > survey > keep > Retrying"},
    {"it stays on its PVCs anyway",
     [](RestoreRig& r) { r.run({5, 37}, 3, Rig::Volumes::Pvcs); r.copy = fail(Code::Unavailable, "down"); },
     "verify > survey > keep > request > deliver > withdraw > Succeeded"},
    {"the user does without it",
     [](RestoreRig& r) { r.restore.spec.keep_replaced = false; },
     "verify > survey > request > deliver > withdraw > Succeeded"},

    // The cluster is not ready for it
    {"it does not exist",
     [](RestoreRig& r) { r.exists = false; },
     "Waiting"},
    {"it hibernates",
     [](RestoreRig& r) { r.observed.spec.hibernate = true; },
     "Waiting"},
    {"another restore runs",
     [](RestoreRig& r) { r.observed.restore = {"other"}; r.other_restore_runs = true; },
     "Waiting"},

    // Succeeded means that a quorum serves this data
    {"the request has not been taken up",
     [](RestoreRig& r) { r.obeys = RestoreRig::Obeys::NotYet; },
     "verify > survey > keep > request > Restoring"},
    {"the members have not started",
     [](RestoreRig& r) { r.obeys = RestoreRig::Obeys::UpToDelivery; },
     "verify > survey > keep > request > deliver > Restoring"},
    {"the delivery fails",
     [](RestoreRig& r) { r.delivery = fail(Code::Internal, "killed"); },
     "verify > survey > keep > request > deliver > Retrying"},
    {"a replaced member still serves",
     [](RestoreRig& r) { r.earlier_epoch_serves = true; },
     "verify > survey > keep > request > deliver > Restoring"},
    {"the cluster's state is older than its members",
     [](RestoreRig& r) { r.obeys = RestoreRig::Obeys::UpToDelivery; r.story();
                         Pod& pod = r.observed.pods[1];
                         pod.metadata->epoch = r.observed.state->epoch + 1; pod.config.cluster_id = 8; pod.owner = Owner::Us; },
     "Waiting"},
    {"the data was lost, and the cluster started empty",
     [](RestoreRig& r) { r.recovered_from = kEmptySource; },
     "verify > survey > keep > request > deliver > withdraw > Failed"},

    // A key prefix
    {"its keys are written once the cluster remembers it",
     [](RestoreRig& r) { r.restore.spec.key_prefix = "/"; },
     "verify > survey > keep > request > rewrite > withdraw > Succeeded"},
    {"one of them has changed meanwhile",
     [](RestoreRig& r) { r.restore.spec.key_prefix = "/"; r.rewritten->rewritten.conflicts = 1; },
     "verify > survey > keep > request > rewrite > withdraw > Failed"},
    {"PVCs do not keep what it overwrites",
     [](RestoreRig& r) { r.restore.spec.key_prefix = "/"; r.run({5, 37}, 3, Rig::Volumes::Pvcs); r.copy = fail(Code::Unavailable, "down"); },
     "verify > survey > keep > Retrying"},
    {"a restarted operator writes the rest",
     [](RestoreRig& r) { r.restore.spec.key_prefix = "/"; r.rewritten = fail(Code::Internal, "killed"); r.story();
                         r.restore.memory = {}; r.rewritten = {}; },
     "rewrite > withdraw > Succeeded"},
    {"but not into a later epoch",
     [](RestoreRig& r) { r.restore.spec.key_prefix = "/"; r.rewritten = fail(Code::Internal, "killed"); r.story();
                         r.restore.memory = {}; ++r.observed.restore->keys->cluster_id; },
     "withdraw > Failed"},

    // Once only
    {"a restarted operator carries it on",
     [](RestoreRig& r) { r.delivery = fail(Code::Internal, "killed"); r.story(); r.restore.memory = {}; r.delivery = {}; },
     "deliver > withdraw > Succeeded"},
    {"the manifest is applied again",
     [](RestoreRig& r) { r.apply_again(); },
     "AlreadyDone"},
    {"and the repeat is approved",
     [](RestoreRig& r) { r.apply_again(); r.restore.approval = "repeat-second"; },
     "verify > survey > keep > request > deliver > withdraw > Succeeded"},
    {"the cluster is revived after the request, from PVCs that have had this restore",
     [](RestoreRig& r) { r.obeys = RestoreRig::Obeys::NotYet; r.story(); r.observed.state->restores = {r.observed.restore->id}; },
     "withdraw > AlreadyDone"},
    {"retention takes the snapshot before any member has it",
     [](RestoreRig& r) { r.delivery = fail(Code::NotFound, "none"); r.story(); r.delivery = {};
                         for (Member& member : r.observed.state->members) member.membership = Member::Planned{Member::Entry::Bootstrap};
                         r.backup = fail(Code::Unavailable, "down"); },
     "verify > Retrying"},
    {"coreos/etcd-operator has carried it out",
     [](RestoreRig& r) { r.restore.status.succeeded = true; },
     "untouched"},
};
// clang-format on

TEST(RestorePlanner, Scenarios) {
  for (const RestoreScenario& scenario : restore_scenarios) {
    RestoreRig restore;
    scenario.arrange(restore);
    EXPECT_EQ(restore.story(), scenario.story) << scenario.name;
  }
}

}  // namespace
}  // namespace etcdop::plan::restore
