#include "plan/restore/plan.h"

#include <array>
#include <format>

#include "api/names.h"
#include "base/json.h"
#include "plan/lifecycle/evidence.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/model/first_revision.h"
#include "plan/restore/keys.h"

namespace etcdop::plan::restore {
namespace {

// A change is stored well within this, so a point as young may still be on its way.
constexpr Duration kShippingTime = 3s;
// Whoever asked for a restore has stopped expecting it by then.
constexpr Duration kLongestWait = 24h;

bool has_begun(const plan::Observed& cluster, const std::string& id) {
  return cluster.state && cluster.state->owner_uid == cluster.uid && std::ranges::contains(cluster.state->restores, id);
}

class Planner {
 public:
  Planner(const Observed& observed, const Settings& settings, Time now)
      : seen_(observed),
        spec_(observed.spec),
        settings_(settings),
        now_(now),
        plan_{observed.status, observed.memory} {}

  Plan decide() && {
    // Only the legacy operator leaves an outcome with no phase.
    if (seen_.deleting || (!status_.phase && status_.is_over())) return std::move(plan_);
    if (is_over()) {
      tidy_up();
      return std::move(plan_);
    }
    if (!status_.start_time || status_.completion_time) status_.start_time = to_the_second(now_);
    status_.completion_time.reset();
    status_.succeeded = false;
    if (!validate(seen_.findings, status_, plan_.events)) {
      status_.start_time.reset();
      return std::move(plan_);
    }
    Result<> going = seen_.done ? take_in(*seen_.done) : Result<>();
    if (going && !is_over()) going = advance();
    if (!going) start_over(going.error());
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::string incident() const { return "repeat-" + seen_.uid.substr(0, 8); }
  [[nodiscard]] bool repeat_approved() const { return seen_.approval == incident(); }
  [[nodiscard]] const plan::Observed* cluster() const { return seen_.target ? &seen_.target->cluster : nullptr; }

  [[nodiscard]] bool is_of_keys() const { return !spec_.key_prefix.empty(); }

  [[nodiscard]] bool is_over() const {
    return status_.phase == Phase::Succeeded || (status_.phase == Phase::AlreadyDone && !repeat_approved()) ||
           (status_.phase == Phase::Failed && status_.failed_spec_hash == seen_.spec_hash);
  }

  Result<> take(Step step) {
    plan_.step = std::move(step);
    return {};
  }

  Result<> wait(Duration time) {
    plan_.again = time;
    return {};
  }

  // A stale request would be carried out again by a copy of the EtcdCluster.
  void tidy_up() {
    const bool has_request = cluster() != nullptr && cluster()->restore && cluster()->restore->restore_uid == seen_.uid;
    // Initial members are waiting for its snapshot, so the same manifest can carry on if that turns up again.
    const bool is_awaited = has_request && status_.phase == Phase::Failed && cluster()->state &&
                            cluster()->state->restore_snapshot == cluster()->restore->restore_snapshot &&
                            std::ranges::none_of(cluster()->state->members, &Member::may_have_run);
    if (failed_with(seen_.target, Code::Unavailable) || (seen_.done && !seen_.done->outcome)) {
      plan_.again = 1s;
    } else if (has_request && !is_awaited) {
      plan_.step = SetRequest{};
    } else if (spec_.time_to_live && status_.completion_time) {
      const Duration left = *status_.completion_time + *spec_.time_to_live - now_;
      plan_.again = left > 0s ? left : 30s;
      if (left <= 0s && !(seen_.done && std::holds_alternative<DeleteSelf>(seen_.done->step)))
        plan_.step = DeleteSelf{};
    }
  }

  Result<> take_in(const Done<Step>& done) {
    const Result<protocol::Outcome>& outcome = done.outcome;
    if (std::holds_alternative<Verify>(done.step)) {
      if (!outcome) return done.bucket.empty() ? fail(outcome.error()) : refuse(outcome.error());
      attempt_.verified = *outcome;
      if (!outcome->verify_problem.empty())
        plan_.events.push_back(
            {"SnapshotDamaged", "replayed from an earlier snapshot: " + outcome->verify_problem, true});
    } else if (const auto* keep = std::get_if<KeepPresentData>(&done.step)) {
      if (!outcome) RETURN_IF_ERROR(do_without_copy(outcome.error()));
      attempt_.kept_as = keep->name;
      attempt_.kept_beside = keep->backup;
      attempt_.kept = outcome.value_or(protocol::Outcome{});
    } else if (std::holds_alternative<Survey>(done.step)) {
      attempt_.latest_stored = outcome ? outcome->revision : 0;
    } else if (std::holds_alternative<RewriteKeys>(done.step)) {
      return outcome ? report_keys(outcome->rewritten) : refuse_rewrite(outcome.error());
    } else if (!failed_with(outcome, Code::Conflict)) {  // this observation shows what has changed
      plan_.memory.snapshot_is_gone |=
          std::holds_alternative<Deliver>(done.step) && failed_with(outcome, Code::NotFound);
      RETURN_IF_ERROR(outcome);
      if (attempt_.verified)
        plan_.events.push_back(
            {"RestoreStarted", "restoring " + done.bucket + "/" + attempt_.verified->key + " into " + spec_.cluster});
      plan_.memory = {.started = plan_.memory.started,
                      .last_progress = now_,
                      .was_taken_up = std::holds_alternative<Deliver>(done.step)};
    }
    return {};
  }

  // Data on PVCs stays where it is, and data that no member serves cannot be had.
  Result<> do_without_copy(const Error& error) {
    RETURN_IF_ERROR(seen_.target);
    const bool on_pvcs = !is_of_keys() && std::ranges::all_of(cluster()->pods, &Pod::has_pvc);
    const bool dead = error.code == Code::NotReady && std::ranges::none_of(cluster()->pods, &Pod::ready);
    if (!on_pvcs && !dead)
      return fail(error.during("cannot keep the present data (set keepReplaced to false to do without)"));
    plan_.events.push_back(
        {"NoSnapshotKept", "going on without a snapshot of the present data: " + error.message, true});
    return {};
  }

  // The manifest has been applied again after a second disaster, and the cluster has no better way back.
  [[nodiscard]] bool is_needed_again(const std::string& id) const {
    if (cluster() == nullptr || !has_begun(*cluster(), id) || !status_.sha256.empty() || is_of_keys()) return false;
    const View view(*cluster(), settings_, now_);
    return beyond_repair(view) && !view.any(&MemberView::survivor) && !view.state->incident->rescued &&
           !view.spec.recovery.automatic;
  }

  // Retention may take the snapshot between its verification and its delivery, and then there is a newer one.
  [[nodiscard]] bool needs_other_snapshot(const RestoreRequest& request) const {
    return plan_.memory.snapshot_is_gone && has_begun(*cluster(), request.id) &&
           std::ranges::none_of(cluster()->state->members, &Member::may_have_run);
  }

  Result<> advance() {
    const std::string base_id = api::restore_id(seen_.name, spec_);
    const std::string id = repeat_approved() || is_needed_again(base_id) ? base_id + "-" + incident() : base_id;
    if (failed_with(seen_.target, Code::NotFound)) {
      if (!spec_.cluster_spec.empty()) return prepare(id);
      return fail(Code::NotReady,
                  "waiting for EtcdCluster " + spec_.cluster +
                      " to exist; to create it, give its size and version beside spec.etcdCluster.name");
    }
    RETURN_IF_ERROR(seen_.target);
    const auto& request = cluster()->restore;
    // The cluster was revived after the request was made, from PVCs that have had this restore before.
    const bool is_ignored = request && !request->keys && has_begun(*cluster(), request->id) &&
                            !cluster()->state->last_recovery && !plan_.memory.was_taken_up;
    if (request && !is_ignored) {
      if (request->restore_uid == seen_.uid && request->id.starts_with(base_id)) {
        if (needs_other_snapshot(*request))
          return prepare(std::format("{}-after-{}", base_id, cluster()->state->epoch));
        return see_through(*request);
      }
      // One that was deleted and applied again carries on where the first left off.
      if (request->id == id && (request->keys || !has_begun(*cluster(), id) || cluster()->state->restore_snapshot)) {
        RestoreRequest taken_over = *request;
        taken_over.restore_uid = seen_.uid;
        return take(SetRequest{taken_over});
      }
      if (seen_.target->other_restore_runs)
        return fail(Code::NotReady, "waiting for EtcdRestore " + request->name + " to finish or be deleted");
    }
    if (!has_begun(*cluster(), id)) return prepare(id);
    // The request has gone with the cluster's annotations.
    if (!status_.sha256.empty() && !repeat_approved() && !is_ignored) {
      if (!is_of_keys()) return await_service(true, status_.object);
      return refuse_rewrite({Code::NotFound, "its request has gone from the EtcdCluster's annotations"});
    }
    return give_up(
        Phase::AlreadyDone, Reason::AlreadyDone,
        std::format("EtcdCluster {} has had this restore before, so nothing was done; to repeat it: kubectl -n {} "
                    "annotate --overwrite etcdrestore {} {}={}",
                    spec_.cluster, seen_.namespace_name, seen_.name, api::kApproveAnnotation, incident()));
  }

  // Rule 6: the request comes last.
  Result<> prepare(const std::string& id) {
    if (cluster() != nullptr && now_ - *status_.start_time > kLongestWait) {
      return give_up(
          Phase::Failed, Reason::Lapsed,
          "it could not begin within " + format_duration(kLongestWait) + ", so it has lapsed; make a new EtcdRestore");
    }
    if (cluster() != nullptr) RETURN_IF_ERROR(check_restorable(*cluster()));
    RETURN_IF_ERROR(seen_.bucket);
    if (spec_.point.time > now_ + 1min)
      return refuse({Code::Unsupported, "spec.toTime: " + format_time(*spec_.point.time) + " is in the future"});
    const auto written_by = spec_.point.revision ? std::min(seen_.created, plan_.memory.started) : spec_.point.time;
    if (written_by && *written_by + kShippingTime > now_) return wait(*written_by + kShippingTime - now_);
    if (is_of_keys() && !attempt_.keys) {
      const View view(*cluster(), settings_, now_);
      RETURN_IF_ERROR(writable_members(view));
      attempt_.keys = {"", view.state->cluster_id, spec_.unchanged_since.value_or(view.revision())};
      if (attempt_.keys->unchanged_since > view.revision())
        return fail(
            Code::NotReady,
            std::format("waiting for the cluster to reach spec.unchangedSince; it is at revision {}", view.revision()));
    }
    if (!attempt_.verified) return take(Verify{});
    if (const Result<> fits = check_version(attempt_.verified->minor); !fits) return refuse(fits.error());
    if (!attempt_.latest_stored) return take(Survey{});
    RETURN_IF_ERROR(check_log_reaches_point());
    if (auto keep = copy_to_keep(); keep && keep->name != attempt_.kept_as) return take(std::move(*keep));

    const protocol::Outcome& snapshot = *attempt_.verified;
    std::int64_t seen = std::max(*attempt_.latest_stored, attempt_.kept.revision);
    for (const Pod& pod : cluster() != nullptr ? cluster()->pods : std::vector<Pod>())
      seen = std::max(seen, pod.etcd ? pod.etcd->revision : 0);
    RestoreRequest request{
        id,
        seen_.name,
        restore_snapshot_for(snapshot, cluster() != nullptr ? cluster()->state : std::nullopt, seen, now_),
        seen_.uid,
        snapshot.key,
        attempt_.kept.key,
        std::max(snapshot.revision, snapshot.source_revision),
        snapshot.time.transform(to_the_second),
        snapshot.cluster_id,
        attempt_.kept_beside};
    request.replaced_cluster_id = attempt_.kept.cluster_id;
    request.keys = attempt_.keys;
    if (request.keys) request.keys->sha256 = std::exchange(request.restore_snapshot, {}).sha256;
    if (!request.replaced.empty())
      request.replaced_bucket = request.replaced_backup.empty() ? *seen_.bucket : seen_.target->own_bucket;
    return cluster() != nullptr ? take(SetRequest{std::move(request)}) : take(CreateCluster{std::move(request)});
  }

  // A log that ends before the point had an idle cluster, or a dead one. Unless its cluster is seen to have gone on.
  [[nodiscard]] Result<> check_log_reaches_point() const {
    const protocol::Outcome& state = *attempt_.verified;
    if (!state.log_ends_early) return {};
    std::int64_t reached = *attempt_.latest_stored;
    for (const Pod& pod : cluster() != nullptr ? cluster()->pods : std::vector<Pod>())
      if (pod.etcd && pod.etcd->cluster_id == state.cluster_id) reached = std::max(reached, pod.etcd->revision);
    if (reached <= state.source_revision) return {};
    return fail(Code::NotReady,
                std::format("waiting for the change log to reach {}: it ends at revision {}, and its cluster is at {}",
                            format_time(*spec_.point.time), state.source_revision, reached));
  }

  [[nodiscard]] Result<> check_restorable(const plan::Observed& target) const {
    const auto waiting = [&](const std::string& why) {
      return fail(Code::NotReady, "EtcdCluster " + spec_.cluster + " " + why);
    };
    const auto is_foreign = [](const Pod& pod) { return !pod.metadata && pod.owner != Owner::Another; };
    if (!target.findings.errors.empty()) return waiting("is not valid: " + target.findings.errors.front());
    if (target.spec.hibernate) return waiting("is hibernating");
    if (target.spec.standby) return waiting("has spec.standby, so its data comes from its source; remove that first");
    if (!target.state && std::ranges::any_of(target.pods, is_foreign))
      return waiting("has members that another operator made, and that have not been adopted yet");
    return {};
  }

  [[nodiscard]] Result<> check_version(int needed) const {
    api::Findings ignored;
    const auto asked = cluster() != nullptr ? cluster()->spec.version
                                            : api::read_cluster_spec(Json::parse(spec_.cluster_spec), ignored).version;
    const bool has_run = cluster() != nullptr && cluster()->state;
    const int minor = asked.value_or(has_run ? cluster()->state->settled_version : settings_.default_version).minor;
    const std::string newer = "the snapshot is from a newer etcd, " + api::minor_text(needed) + ", than ";
    if (!api::tools_for(needed)) return fail(Code::Unsupported, newer + "this operator can restore");
    if (needed <= minor || is_of_keys()) return {};
    return fail(Code::Unsupported, newer + "the cluster's " + api::minor_text(minor) +
                                       "; raise its spec.version, and make a new EtcdRestore");
  }

  [[nodiscard]] std::optional<KeepPresentData> copy_to_keep() const {
    if (!spec_.keep_replaced || cluster() == nullptr || !cluster()->state) return std::nullopt;
    const ClusterState& state = *cluster()->state;
    // Initial members that have yet to start hold nothing but a snapshot.
    if (state.restore_snapshot && std::ranges::none_of(state.members, &Member::may_have_run)) return std::nullopt;
    KeepPresentData keep{
        std::format("{}.before-{:.63}-{:.8}-epoch{}", spec_.cluster, seen_.name, seen_.uid, state.epoch),
        seen_.target->own_backup};
    for (const Pod& pod : cluster()->pods)
      if (!pod.ip.empty() && named(state.members, pod.name) != nullptr) keep.members.push_back(pod.name);
    return keep.members.empty() ? std::nullopt : std::optional(keep);
  }

  Result<> see_through(const RestoreRequest& request) {
    attempt_ = {};
    status_.sha256 = request.keys ? request.keys->sha256 : request.restore_snapshot.sha256;
    status_.revision = request.revision;
    status_.time = request.time;
    if (seen_.bucket) status_.object = *seen_.bucket + "/" + request.key;
    const std::string kept_in = request.replaced_backup.empty() ? seen_.bucket.value_or("") : seen_.target->own_bucket;
    if (!kept_in.empty() && !request.replaced.empty() && status_.replaced_object.empty()) {
      status_.replaced_object = kept_in + "/" + request.replaced;
      status_.replaced_backup = request.replaced_backup;
    }
    const bool begun = has_begun(*cluster(), request.id);
    plan_.memory.was_taken_up |= begun;
    const View view(*cluster(), settings_, now_);
    if (request.keys) return rewrite_keys(view, request, begun);
    if (!begun || view.state == nullptr || !delivery_is_due(view)) return await_service(begun, request.key);
    RETURN_IF_ERROR(seen_.bucket);
    return take(Deliver{request.key});
  }

  // Only once the cluster remembers the restore, so that it is never carried out twice unasked.
  Result<> rewrite_keys(const View& view, const RestoreRequest& request, bool begun) {
    status_.unchanged_since = request.keys->unchanged_since;
    if (view.state != nullptr && view.formed() && view.state->cluster_id != request.keys->cluster_id)
      return refuse_rewrite({Code::Expired, spec_.cluster + " has been restored or recovered meanwhile"});
    std::vector<std::string> members = TRY(writable_members(view));
    RETURN_IF_ERROR(seen_.bucket);
    status_.phase = Phase::Restoring;
    status_.reason.clear();
    return begun ? take(RewriteKeys{request, std::move(members)}) : wait(100ms);
  }

  Result<> report_keys(const api::KeyCounts& counts) {
    status_.keys = counts;
    const std::string message = in_words(counts, status_.unchanged_since);
    return counts.conflicts == 0 ? succeed(message) : give_up(Phase::Failed, Reason::KeysChanged, message);
  }

  Result<> refuse_rewrite(const Error& error) {
    constexpr std::array kFinal{Code::NotFound, Code::Corrupt, Code::Expired, Code::Invalid};
    if (!std::ranges::contains(kFinal, error.code)) return fail(error);
    return give_up(Phase::Failed, reason_for(error),
                   error.message + "; some keys may have been restored, and a new EtcdRestore does the rest");
  }

  Result<> await_service(bool begun, const std::string& what) {
    const View view(*cluster(), settings_, now_);
    if (begun && view.state == nullptr)
      return fail(Code::NotReady, "the state of EtcdCluster " + spec_.cluster + " is older than its members");
    const auto& since = begun ? view.state->last_recovery : std::nullopt;
    const bool recovered = since && (view.state->origin || since->source == kEmptySource);
    if (recovered || (begun && !view.formed() && view.majority_lost())) {
      return refuse({Code::Corrupt, spec_.cluster + " lost a majority before it was seen to serve this restore" +
                                        (recovered ? ", and now has other data (" + since->source + ")" : "") +
                                        "; make a new EtcdRestore"});
    }
    // Clients that are connected to a replaced member would go on writing to it.
    if (begun && !view.state->restore_snapshot && !seen_.target->earlier_epoch_serves &&
        view.count(&MemberView::dependable) >= quorum_of(view.voters)) {
      return succeed("a quorum of " + spec_.cluster + " serves " + what);
    }
    const Condition restoring{Type::Succeeded, false, Reason::Restoring, seen_.target->waiting_for};
    if (!std::ranges::contains(status_.conditions, restoring)) plan_.memory.last_progress = now_;
    api::set_condition(status_.conditions, restoring);
    status_.phase = Phase::Restoring;
    status_.reason.clear();
    plan_.memory.failures = 0;
    return wait(std::clamp<Duration>((now_ - plan_.memory.last_progress) / 20, 300ms, 5s));
  }

  Result<> succeed(const std::string& message) {
    note_success(Reason::Restored, message, status_);
    status_.phase = Phase::Succeeded;
    status_.completion_time = to_the_second(now_);
    status_.failed_spec_hash.clear();
    plan_.events.push_back({"RestoreSucceeded", message});
    return wait(0s);
  }

  Result<> give_up(Phase phase, Reason reason, const std::string& message) {
    api::set_condition(status_.conditions, {Type::Succeeded, false, reason, message});
    status_.phase = phase;
    status_.reason = message;
    status_.failed_spec_hash = seen_.spec_hash;
    status_.completion_time = to_the_second(now_);
    const bool has_failed = phase == Phase::Failed;
    plan_.events.push_back({has_failed ? "RestoreFailed" : name_of(phase), message, has_failed});
    return wait(0s);
  }

  // A backup that is missing or unfit ends the restore: if one turned up next month, nobody would expect it to replace
  // the cluster. What a person has to fix elsewhere, such as a Secret, is tried again.
  Result<> refuse(const Error& error) {
    constexpr std::array kFinal{Code::NotFound, Code::Corrupt, Code::Unsupported, Code::Conflict};
    if (!std::ranges::contains(kFinal, error.code)) return fail(error);
    if (error.code == Code::NotFound && seen_.backup_is_missing)
      return fail(Code::NotReady, error.message + "; waiting for EtcdBackup " + spec_.source.backup + " to exist");
    return give_up(Phase::Failed, reason_for(error), error.message);
  }

  void start_over(const Error& error) {
    const bool waiting = error.code == Code::NotReady;
    if (note_setback(error, status_))
      plan_.events.push_back({waiting ? "RestoreWaiting" : "RestoreFailed", error.message, true});
    attempt_ = {};
    plan_.again = backoff(++plan_.memory.failures, 500ms, waiting ? 10s : 30s);
  }

  const Observed& seen_;
  const api::RestoreSpec& spec_;
  const Settings& settings_;
  const Time now_;
  Plan plan_;
  api::RestoreStatus& status_ = plan_.status;
  Memory::Attempt& attempt_ = plan_.memory.attempt;
};

}  // namespace

Plan make_plan(const Observed& observed, const Settings& settings, Time now) {
  return Planner(observed, settings, now).decide();
}

}  // namespace etcdop::plan::restore
