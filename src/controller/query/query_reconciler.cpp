// Observes an EtcdQuery, and has a worker leave its answer in a scratch pod.

#include "controller/query/query_reconciler.h"

#include "api/query.h"
#include "controller/observe/objects.h"
#include "controller/storage/backups.h"
#include "controller/storage/scratch_pods.h"
#include "controller/storage/transfer.h"
#include "plan/query/plan.h"

namespace etcdop::controller {
namespace {

using plan::query::Step;

constexpr std::size_t kMostQueries = 64;
constexpr char kQueryKind[] = "EtcdQuery";

class QueryReconciler : public Reconciler {
 public:
  QueryReconciler(Subject& subject, const BackupOptions& options, backup::Workers& workers)
      : subject_(subject), context_(subject.context), options_(options), workers_(workers), report_(subject) {}

  std::optional<Duration> reconcile() override {
    const auto object = subject_.read();
    if (!object || !subject_.may_act()) return 1s;
    if (!report_.status) observe(*object);
    observed_.status = *report_.status;
    const plan::query::Plan plan = plan::query::make_plan(observed_, wall_time());
    observed_.failures = plan.memory;
    observed_.done.reset();
    const std::optional<Duration> again = report_.publish(plan);
    if (!plan.step) return again;
    Result<protocol::Outcome> outcome = plan.step == Step::Answer ? answer() : delete_self();
    if (subject_.may_act()) observed_.done = {*plan.step, std::move(outcome)};
    return 0ms;
  }

 private:
  // An edit gets a new reconciler, so once is enough.
  void observe(const Json& object) {
    observed_.created = parse_time(string_at(object, {"metadata", "creationTimestamp"})).value_or(wall_time());
    spec_ = api::read_query_spec(api::spec_of(object, observed_.findings), observed_.findings);
    check_path(spec_.source.storage, /*may_be_folder=*/true, observed_.findings);
    // An answer is to the spec that it was made for.
    const bool is_current = at(object, {"status", "observedGeneration"}) == at(object, {"metadata", "generation"});
    report_.status = api::read_query_status(is_current ? subject_.stored_status() : Json());
  }

  Result<protocol::Outcome> answer() {
    const std::string& ns = subject_.key.ns;
    protocol::Location location = TRY(locate_source(context_, options_, ns, spec_.source));
    protocol::Query job{.is_diff = spec_.is_diff,
                        .keys = spec_.key.empty() ? etcd::KeyRange::prefix(spec_.prefix) : etcd::KeyRange{spec_.key},
                        .from = spec_.from,
                        .to = spec_.to,
                        .shows_values = spec_.shows_values};
    // The cluster that it is compared with, or else the one that is backed up, says whose data is meant.
    api::BackupSpec about{.cluster = spec_.cluster};
    if (!spec_.cluster.empty()) {
      job.members = TRY(members_to_back_up(context_, ns, about));
    } else if (const auto backup =
                   spec_.source.backup.empty() ? fail(Error{}) : context_.kube.get(kBackups, ns, spec_.source.backup)) {
      api::Findings ignored;
      about = api::read_backup_spec(at(*backup, {"spec"}), ignored);
    }
    location.requester.cluster = TRY(lineage_of_source(context_, {ns, spec_.source.backup}, about));
    if (spec_.source.cluster_id) location.requester = protocol::Requester::of_epoch(*spec_.source.cluster_id);

    const backup::ScratchPods pods =
        scratch_pods_for(context_, options_,
                         {kQueryKind, subject_.key, subject_.uid(),
                          [&] { return pod_policy_of_source(context_, ns, about); }, spec_.reader_token_hash});
    // Only the worker's last pod stays, with the answer.
    const auto drop_pod = [&] {
      if (!observed_.pod.name.empty()) pods.remove(std::exchange(observed_.pod, {}));
    };
    const auto create = [&](std::int64_t bytes, const std::stop_token& stop) {
      drop_pod();
      return pods.create(bytes, stop).transform([&](const protocol::ScratchPod& pod) { return observed_.pod = pod; });
    };
    auto outcome = workers_.run({location, job}, report_.reporter(), subject_.stop,
                                {.scratch = {create, [](const protocol::ScratchPod&) {}}});
    if (!outcome) drop_pod();
    return outcome;
  }

  Result<protocol::Outcome> delete_self() {
    RETURN_IF_ERROR(context_.kube.remove(kQueries, subject_.key.ns, subject_.key.name, {.uid = subject_.uid()}));
    return {};
  }

  Subject& subject_;
  const Context& context_;
  const BackupOptions& options_;
  backup::Workers& workers_;
  TransferReport<api::QueryStatus> report_;
  api::QuerySpec spec_;
  plan::query::Observed observed_;
};

}  // namespace

std::unique_ptr<Controller> start_query_controller(Context context, BackupOptions options) {
  const auto workers = std::make_shared<backup::Workers>(options.most_at_once);
  return start_watching(std::move(context),
                        {kQueries, kQueryKind, kMostQueries, [options = std::move(options), workers](Subject& subject) {
                           return std::make_unique<QueryReconciler>(subject, options, *workers);
                         }});
}

}  // namespace etcdop::controller
