// Observes an EtcdRestore and its cluster, and does what plan/restore decides.

#include "controller/restore/restore_reconciler.h"

#include "backup/workers.h"
#include "base/text.h"
#include "controller/observe/access.h"
#include "controller/observe/fresh_read.h"
#include "controller/storage/backups.h"
#include "controller/storage/delivery.h"
#include "controller/storage/scratch_pods.h"
#include "controller/storage/transfer.h"
#include "kube/client.h"
#include "plan/model/lineage.h"
#include "plan/restore/plan.h"

namespace etcdop::controller {
namespace {

namespace restore = plan::restore;
using Outcome = Result<protocol::Outcome>;

constexpr std::size_t kMostThreads = 4096;
constexpr char kRestoreKind[] = "EtcdRestore";

class RestoreReconciler : public Reconciler {
 public:
  RestoreReconciler(Subject& subject, const BackupOptions& options, const plan::Settings& settings,
                    backup::Workers& workers)
      : subject_(subject),
        context_(subject.context),
        options_(options),
        settings_(settings),
        workers_(workers),
        report_(subject) {
    access_.expect_auth();
  }

  std::optional<Duration> reconcile() override {
    const auto object = subject_.read();
    if (!object || !subject_.may_act()) return 1s;
    if (!report_.status) observe_object(*object);
    observe_surroundings();
    const restore::Plan plan = restore::make_plan(observed_, settings_, wall_time());
    observed_.memory = plan.memory;
    observed_.done.reset();
    observed_.target = plan.step ? std::move(observed_.target) : restore::Target{};  // finished restores are many
    const std::optional<Duration> again = report_.publish(plan);
    if (!plan.step || !subject_.may_act()) return plan.step ? 1s : again;
    Outcome outcome = std::visit([&](const auto& step) { return act(step); }, *plan.step);
    if (subject_.may_act()) observed_.done = {*plan.step, std::move(outcome), observed_.bucket.value_or("")};
    // A launcher takes a moment to show that it has the snapshot.
    return std::holds_alternative<restore::Deliver>(*plan.step) ? 300ms : 0ms;
  }

 private:
  // An edit gets a new reconciler, so once is enough.
  void observe_object(const Json& object) {
    observed_ = {.name = subject_.key.name,
                 .namespace_name = ns_,
                 .uid = subject_.uid(),
                 .created = parse_time(string_at(object, {"metadata", "creationTimestamp"})).value_or(wall_time()),
                 .deleting = !at(object, {"metadata", "deletionTimestamp"}).is_null(),
                 .approval = string_at(object, {"metadata", "annotations", api::kApproveAnnotation}),
                 .spec_hash = to_hex(stable_hash(to_text(at(object, {"spec"})))),
                 .memory = {.started = wall_time(), .last_progress = wall_time()}};
    observed_.spec = api::read_restore_spec(api::spec_of(object, observed_.findings), observed_.findings);
    check_path(spec_.source.storage, /*may_be_folder=*/true, observed_.findings);
    report_.status = api::read_restore_status(subject_.stored_status());
  }

  void observe_surroundings() {
    observed_.status = *report_.status;
    observed_.target = spec_.cluster.empty() ? fail(Code::NotFound, "no cluster is named") : read_target();
    if (!observed_.findings.errors.empty() || observed_.status.phase == api::Phase::Succeeded) return;
    location_ = locate_source(context_, options_, ns_, spec_.source, &observed_.backup_is_missing);
    // Once a line has been chosen, it stays.
    const bool has_chosen = observed_.target && cluster().restore && cluster().restore->restore_uid == subject_.uid() &&
                            observed_.memory.snapshot_is_gone;
    if (location_ && (spec_.source.cluster_id || has_chosen))
      location_->requester = protocol::Requester::of_epoch(spec_.source.cluster_id ? *spec_.source.cluster_id
                                                                                   : cluster().restore->cluster_id);
    else if (location_)
      location_->requester.cluster =
          observed_.target ? plan::lineage_of(cluster()) : protocol::Lineage{.name = ns_ + "/" + spec_.cluster};
    if (observed_.target && spec_.keep_replaced) find_own_store(*observed_.target);
    observed_.bucket = location_.transform([](const protocol::Location& found) { return found.store.bucket; });
  }

  Result<restore::Target> read_target() {
    auto read = TRY(read_afresh(context_.kube, {ns_, spec_.cluster}));
    if (read.deleting) return fail(Code::NotReady, "EtcdCluster " + spec_.cluster + " is being deleted");
    restore::Target target{std::move(read.observed)};
    plan::Observed& cluster = target.cluster;
    if (observed_.status.phase == api::Phase::Succeeded) return target;
    const api::Conditions conditions = api::conditions_in(Json::parse(read.status));
    if (const auto* progress = api::find_condition(conditions, api::ConditionType::Progressing))
      target.waiting_for = progress->message;

    if (cluster.restore && cluster.restore->restore_uid != subject_.uid()) {
      const auto other = context_.kube.get(kRestores, ns_, cluster.restore->name);
      if (!failed_with(other, Code::NotFound)) RETURN_IF_ERROR(other);
      target.other_restore_runs = other && string_at(*other, {"metadata", "uid"}) == cluster.restore->restore_uid &&
                                  !api::read_restore_status(at(*other, {"status"})).is_over();
    }
    RETURN_IF_ERROR(access_.read_secrets(context_.kube, cluster, wall_time(), settings_));
    ask_members(context_.pool, access_, cluster);
    // Not by its launcher status, since asking for that keeps a pod holding on to its data.
    target.earlier_epoch_serves = std::ranges::any_of(cluster.pods, [&](const plan::Pod& pod) {
      if (!cluster.state || cluster.state->restore_snapshot || !pod.metadata ||
          pod.metadata->epoch >= cluster.state->epoch)
        return false;
      return pod.legacy ? pod.ready
                        : !pod.ip.empty() && kube::http_get(pod.ip, api::kLauncherPort, protocol::kReadyPath, 2s);
    });
    return target;
  }

  // The cluster's present data belongs in its own store and under its own key, wherever the restored data comes from.
  void find_own_store(restore::Target& target) {
    const auto& request = target.cluster.restore;
    const bool has_begun = request && request->restore_uid == subject_.uid();
    auto names =
        has_begun ? std::vector{request->replaced_backup} : backups_of(context_, target.cluster, Backups::Useful);
    if (!names) {
      observed_.target = fail(names.error());
      return;
    }
    // Best of all is the one that is being restored, and then one in the same bucket.
    std::ranges::stable_partition(*names, [&](const std::string& name) { return name == spec_.source.backup; });
    for (const std::string& name : *names) {
      if (name.empty()) return;
      auto store = locate_backup(context_, options_, ns_, name);
      const bool is_at_source = store && location_ && store->store.endpoint == location_->store.endpoint &&
                                store->store.bucket == location_->store.bucket;
      if (is_at_source || target.own_backup.empty()) {
        own_store_ = std::move(store);
        target.own_backup = name;
      }
      if (is_at_source) break;
    }
    if (own_store_) target.own_bucket = own_store_->store.bucket;
  }

  [[nodiscard]] const plan::Observed& cluster() const { return observed_.target->cluster; }

  [[nodiscard]] api::PodPolicy pod_policy() const {
    api::Findings ignored;
    const api::ClusterSpec spec =
        observed_.target ? cluster().spec
                         : api::read_cluster_spec(parse_json(spec_.cluster_spec).value_or(Json()), ignored);
    return api::with_metadata(spec.pod, spec.common);
  }

  Outcome run_with_scratch(const protocol::Task& task) {
    const ScratchOwner owner{kRestoreKind, subject_.key, subject_.uid(), [this] { return pod_policy(); }};
    return workers_.run(task, report_.reporter(), subject_.stop,
                        {.scratch = scratch_pods_for(context_, options_, owner)});
  }

  [[nodiscard]] std::vector<etcd::Target> targets_of(const std::vector<std::string>& members) const {
    std::vector<etcd::Target> targets;
    targets.reserve(members.size());
    for (const std::string& name : members) targets.push_back(access_.target_for(*plan::named(cluster().pods, name)));
    return targets;
  }

  Outcome act(const restore::Verify& /*step*/) {
    return run_with_scratch({*location_, protocol::Inspect{spec_.point}});
  }

  Outcome act(const restore::RewriteKeys& rewrite) {
    const plan::RestoreRequest::Keys& keys = *rewrite.request.keys;
    return run_with_scratch({location_->at_key(rewrite.request.key),
                             protocol::RewriteKeys{etcd::KeyRange::prefix(spec_.key_prefix), keys.sha256,
                                                   targets_of(rewrite.members), keys.unchanged_since}});
  }

  Outcome act(const restore::Survey& /*step*/) {
    return workers_.run({*location_, protocol::Survey{}}, [](const protocol::Progress&) {}, subject_.stop);
  }

  Outcome act(const restore::KeepPresentData& keep) {
    const protocol::Backup job{
        .members = targets_of(keep.members), .lineage = plan::lineage_of(cluster()), .needs_quorum = false};
    const protocol::Location store = TRY(keep.backup.empty() ? location_ : own_store_);
    return workers_.run({store.beside(keep.name), job}, report_.reporter(api::Phase::Keeping), subject_.stop);
  }

  Outcome act(const restore::Deliver& deliver) {
    const auto job = delivery_for(context_, cluster());
    return job ? workers_.run({location_->at_key(deliver.key), *job}, report_.reporter(), subject_.stop) : Outcome();
  }

  // Read again, since a mere write of the cluster's status is no conflict.
  Outcome act(const restore::SetRequest& set) {
    const auto object = TRY(context_.kube.get(kClusters, ns_, spec_.cluster));
    const plan::Observed present = read_cluster(object).observed;
    if (present.uid != cluster().uid || present.restore != cluster().restore)
      return fail(Code::Conflict, "the cluster has changed");
    const Json metadata{
        {"resourceVersion", at(object, {"metadata", "resourceVersion"})},
        {"annotations", {{api::kRestoreAnnotation, set.request ? Json(encode(*set.request)) : Json()}}}};
    RETURN_IF_ERROR(context_.kube.patch(kClusters, ns_, spec_.cluster, {{"metadata", metadata}}));
    return {};
  }

  Outcome act(const restore::CreateCluster& create) {
    const auto own = TRY(subject_.read());
    Json metadata{{"name", spec_.cluster}, {"labels", context_.selection.labels_to_inherit(own)}};
    metadata["annotations"][api::kRestoreAnnotation] = encode(create.request);
    const std::string scope = string_at(own, {"metadata", "annotations", api::kScopeAnnotation});
    if (!scope.empty()) metadata["annotations"][api::kScopeAnnotation] = scope;
    RETURN_IF_ERROR(context_.kube.create(kClusters, ns_,
                                         {{"apiVersion", api::kApiVersion},
                                          {"kind", "EtcdCluster"},
                                          {"metadata", metadata},
                                          {"spec", Json::parse(spec_.cluster_spec)}}));
    return {};
  }

  Outcome act(const restore::DeleteSelf& /*step*/) {
    RETURN_IF_ERROR(context_.kube.remove(kRestores, ns_, subject_.key.name, {.uid = subject_.uid()}));
    return {};
  }

  Subject& subject_;
  const Context& context_;
  const BackupOptions& options_;
  const plan::Settings& settings_;
  backup::Workers& workers_;
  TransferReport<api::RestoreStatus> report_;
  restore::Observed observed_;
  Result<protocol::Location> location_;
  Result<protocol::Location> own_store_;
  Access access_;
  const std::string& ns_ = subject_.key.ns;
  const api::RestoreSpec& spec_ = observed_.spec;
};

}  // namespace

std::unique_ptr<Controller> start_restore_controller(Context context, BackupOptions options, plan::Settings settings) {
  const auto workers = std::make_shared<backup::Workers>(options.most_at_once);
  delete_leftover_pods(context, options, kRestoreKind);
  auto make = [options = std::move(options), settings = std::move(settings), workers](Subject& subject) {
    return std::make_unique<RestoreReconciler>(subject, options, settings, *workers);
  };
  return start_watching(std::move(context), {kRestores, kRestoreKind, kMostThreads, std::move(make)});
}

}  // namespace etcdop::controller
