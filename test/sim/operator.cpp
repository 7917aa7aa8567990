#include "sim/operator.h"

#include <algorithm>

#include "plan/legacy/members.h"
#include "plan/model/versions.h"
#include "sim/etcd.h"
#include "sim/tls.h"
#include "sim/truth.h"

namespace etcdop::sim {

void Operator::read_object(plan::Observed& observed) {
  const Object& object = *world_.object;
  observed.name = kClusterName;
  observed.namespace_name = world_.namespace_name;
  observed.uid = object.uid;
  observed.spec = object.spec;
  observed.findings = object.findings;
  observed.state = object.state;
  observed.cluster_id_in_status = object.status.cluster_id;
  observed.restore = object.restore;
  observed.approval = object.approval;
  object_ = {object.uid, object.version};
  if (!stores_as_text || !object.state) return;
  const auto decoded = plan::decode_cluster_state(plan::encode(*object.state));
  if (!decoded || *decoded != *object.state) world_.violate("the cluster state does not survive being stored");
}

void Operator::read_pdb(plan::Observed& observed) const {
  observed.pdbs.clear();
  if (world_.pdb) observed.pdbs.emplace_back(*world_.pdb).owner = owner_of(world_.pdb->owner_uid, observed.uid);
}

void Operator::read_pods(plan::Observed& observed) const {
  observed.pods.clear();
  observed.pvcs.clear();
  observed.services.clear();
  observed.pods.reserve(world_.pods.size());
  observed.pvcs.reserve(world_.pvcs.size());
  for (const Pod& pod : world_.pods)
    if (pod.in_api) observed.pods.emplace_back(pod).owner = owner_of(pod.owner_uid, observed.uid);
  for (const Pvc& pvc : world_.pvcs)
    if (!pvc.released) observed.pvcs.emplace_back(pvc).owner = owner_of(pvc.owner_uid, observed.uid);
  for (const Service& service : world_.services)
    observed.services.push_back({service.shape, owner_of(service.owner_uid, observed.uid)});
  observed.preflight = world_.preflight;
}

// It keeps its last few certificates until it restarts, and shows the newest that the pod has been told to trust.
bool Operator::is_admitted(const plan::Pod& seen, const Pod& pod) const {
  const auto identity = std::ranges::find_if(identities_, [&](const Certificate& each) {
    const std::vector<std::string>& trust = seen.config.tls.client_trust;
    return world_.now < each.expiry && (std::ranges::contains(trust, each.ca) || (seen.legacy && trust.empty()));
  });
  return admits_client(world_, pod, identity != identities_.end() ? *identity : Certificate());
}

bool Operator::can_ask_etcd(const plan::Pod& seen, const Pod& pod) {
  return is_admitted(seen, pod) && !handicaps.cut_off_from_etcd && !world_.dice.percent(handicaps.timeout_percent / 4);
}

void Operator::probe(plan::Observed& observed) {
  read_secrets(world_, observed);
  for (const plan::Credential& credential : observed.credentials) {
    if (credential.role != plan::TlsRole::Operator || !credential.problem.empty() ||
        std::ranges::contains(identities_, credential.hash, &Certificate::id))
      continue;
    identities_.insert(identities_.begin(), world_.secrets.at(credential.secret).certificate);
    if (identities_.size() > 4) identities_.pop_back();
  }
  observed.entropy = world_.dice.next();
  task_runner_.inform(observed, premises_);
  mirror_.inform(world_, observed);
  for (plan::Pod& seen : observed.pods) {
    const auto pod = std::ranges::find(world_.pods, seen.uid, &Pod::uid);
    const bool is_former = seen.terminating && !observed.has_member(seen.name);
    if (seen.ip.empty() || is_former || pod == world_.pods.end() || !pod->launcher || !world_.reachable(*pod)) continue;
    const auto ask = [&] {
      if (!observed.state || !can_ask_etcd(seen, *pod)) return;
      seen.etcd = ask_etcd(world_, *pod);
      if (seen.etcd && !plan::needs_cluster_version(*observed.state, seen)) seen.etcd->cluster_minor = 0;
    };
    if (seen.legacy) {
      ask();
      seen.launcher_status = plan::stand_in_status(seen);
      if (!seen.etcd && handicaps.hinder_probes()) premises_.unheard.push_back(seen.name);
      continue;
    }
    if (!world_.dice.percent(handicaps.timeout_percent / 4)) {
      pod->launcher->last_asked = world_.now;
      seen.launcher_status = pod->launcher->launcher_status;
    } else {
      premises_.unheard.push_back(seen.name);
    }
    if (seen.launcher_status && seen.launcher_status->answering) ask();
  }
  task_runner_.note_answers(observed, world_.now);
  premises_.hibernating = observed.spec.hibernate || (observed.state && observed.state->spec.hibernate);
}

void Operator::fill_cache() {
  if (!world_.object) return;
  const Precondition in_use = object_;
  cache_.emplace();
  read_object(*cache_);
  read_pdb(*cache_);
  read_pods(*cache_);
  cached_object_ = std::exchange(object_, in_use);
}

// A cache that is current tells nothing that a fresh look would not, so only a stale one is modelled.
std::optional<plan::Plan> Operator::plan_from_cache() {
  if (!cache_ || (!handicaps.stale_object && !handicaps.stale_pods)) return std::nullopt;
  plan::Observed observed = *cache_;
  object_ = cached_object_;
  if (!handicaps.stale_object) read_object(observed);
  if (!handicaps.stale_pods) {
    read_pdb(observed);
    read_pods(observed);
  }
  probe(observed);
  plan::Plan plan = plan::make_plan(observed, settings, world_.now);
  if (plan.look_again) return std::nullopt;
  return plan;
}

plan::Observed Operator::observe(const std::function<void()>& meanwhile) {
  plan::Observed observed{.fresh = true};
  read_object(observed);
  meanwhile();
  read_pdb(observed);
  meanwhile();
  read_pods(observed);
  // It has seen all that has struck so far, unless that struck the EtcdCluster.
  if (world_.object && world_.object->uid == object_.uid && world_.object->version == object_.version)
    premises_.before_faults.clear();
  premises_.unheard.clear();
  premises_.no_room = observed.state && std::ranges::all_of(observed.state->members, [&](const plan::Member& member) {
                        const Pod* pod = world_.pod(member.name);
                        return pod != nullptr && pod->unschedulable;
                      });
  meanwhile();
  for (const plan::Pod& pod : observed.pods)
    if (is_out_of_reach(world_, pod)) premises_.out_of_reach.push_back(pod.name);
  for (const Pod& pod : world_.pods)
    if (pod.in_api && is_idle(world_, pod)) premises_.idle.push_back(pod.name);
  probe(observed);
  return observed;
}

void Operator::crash(bool in_new_pod) {
  world_.note("FAULT: the operator crashes{}", in_new_pod ? ", and loses its disk" : "");
  crashed_ = true;
  identities_.clear();
  task_runner_ = {};
  mirror_ = {};
  backups_.crash();
  restores_.crash();
  if (in_new_pod) world_.store.scratch.clear();
}

bool Operator::attempt(const plan::Step& step) {
  meanwhile_();
  if (!crashed_ && world_.dice.percent(handicaps.crash_percent)) crash(world_.luck.percent(50));
  if (crashed_ || !world_.violation.empty()) return false;
  const bool times_out = world_.dice.percent(handicaps.timeout_percent);
  if (times_out && world_.dice.percent(50)) {
    world_.note("operator: {} (FAULT: never arrives)", step.reason);
    return false;
  }
  world_.note("operator: {}{}", step.reason, times_out ? " (FAULT: the answer is lost)" : "");
  check_step(world_, step, premises_);
  const auto result = carry_out(world_, step.action, object_);
  if (!result) world_.note("  refused: {}", result.error().message);
  acted_ = acted_ || (result && !std::holds_alternative<plan::CheckPod>(step.action));
  check_state(world_);
  return result && !times_out;
}

bool Operator::reconcile() {
  if (handicaps.stopped) return false;
  const bool restoring = restores_.reconcile([this] { return observe([] {}); }, settings);
  if (!world_.object) return restoring;
  backups_.reconcile();
  world_.before_mishap = [this] { premises_.before_faults.push_back(world_.copy()); };
  const bool acted = reconcile_cluster();
  world_.before_mishap = nullptr;
  return acted || restoring;
}

bool Operator::reconcile_cluster() {
  crashed_ = acted_ = false;
  premises_ = {};
  const Cluster* cluster = world_.current_cluster();
  premises_.cluster_minor = cluster != nullptr ? cluster->minor : 0;
  premises_.revision = cluster != nullptr ? cluster->snapshot_at(cluster->committed).revision : 0;

  std::optional<plan::Plan> plan = plan_from_cache();
  if (!plan) plan = plan::make_plan(observe(meanwhile_), settings, world_.now);
  // Now and then a new list makes up for the lost events.
  if (cache_ && world_.dice.percent(35)) fill_cache();
  for (const plan::Step& step : plan->resource_steps) attempt(step);
  for (const plan::Step& step : plan->steps)
    if (!attempt(step)) break;
  if (!crashed_ && world_.object && world_.object->uid == object_.uid) {
    const auto progress = [](const api::ClusterStatus& status) {
      const api::Condition* condition = api::find_condition(status.conditions, Type::Progressing);
      return condition != nullptr ? name_of(condition->reason) + " " + condition->message : "";
    };
    const bool waits = plan->resource_steps.empty() && plan->steps.empty();
    if (world_.tracing && waits && progress(plan->status) != progress(world_.object->status))
      world_.note("status: {}", progress(plan->status));
    world_.object->status = std::move(plan->status);
    acted_ = task_runner_.follow(world_, plan->tasks) || acted_;
    acted_ = mirror_.follow(world_, *plan) || acted_;
  }
  return acted_;
}

}  // namespace etcdop::sim
