#include "fleet/stand_in_kubelet.h"

#include <format>

#include "api/names.h"
#include "base/json.h"
#include "e2e/harness/wait.h"
#include "plan/record.h"

namespace etcdop::bench {
namespace {

std::string metadata(const Json& object, std::string_view key) { return string_at(object, {"metadata", key}); }

// A failure means that the object has gone.
void set_status(const kube::Client& kube, kube::Resource resource, const Json& object, const Json& status) {
  (void)kube.patch_status(resource, metadata(object, "namespace"), metadata(object, "name"),
                          {{"metadata", {{"uid", metadata(object, "uid")}}}, {"status", status}});
}

}  // namespace

StandInKubelet::StandInKubelet(const kube::Client& kube, StandInMembers& members) : kube_(kube), members_(members) {
  const auto watch = [&](kube::Resource resource, kube::Watcher::Handlers handlers) {
    watchers_.emplace_back(kube_, kube::Watcher::Options{resource}, std::move(handlers));
  };
  const auto stop_pod = [this](const std::string& /*ns*/, const std::string& /*name*/, const std::string& uid) {
    members_.stop(addresses_[uid]);
  };
  const auto bind_claim = [this](const Json& claim) {
    if (string_at(claim, {"status", "phase"}) != "Bound") set_status(kube_, kube::kClaims, claim, {{"phase", "Bound"}});
  };
  const auto observe_budget = [this](const Json& budget) {
    const Json& generation = at(budget, {"metadata", "generation"});
    if (at(budget, {"status", "observedGeneration"}) == generation) return;
    set_status(kube_, kube::kBudgets, budget, {{"observedGeneration", generation}});
  };
  watch(kube::kPods, {[this](const Json& pod) { tend_pod(pod); }, stop_pod});
  watch(kube::kClaims, {bind_claim});
  watch(kube::kBudgets, {observe_budget});
  // Apart from the tending, whose calls would add to the time that is measured.
  watchers_.emplace_back(kube_, kube::Watcher::Options{kube::kPods, "", {.fields = "spec.nodeName="}},
                         kube::Watcher::Handlers{[this](const Json& pod) { note_arrival(pod); }});
}

void StandInKubelet::tend_pod(const Json& pod) {
  const auto annotation = [&](std::string_view key) { return string_at(pod, {"metadata", "annotations", key}); };
  const auto note = plan::decode_note(annotation(api::kMemberAnnotation));
  const auto program = api::decode_program(annotation(api::kProgramAnnotation));
  if (!note || !program) return;
  const std::string uid = metadata(pod, "uid");
  const bool is_new = !addresses_.contains(uid);
  if (is_new) {
    ++started_;
    addresses_[uid] = std::format("127.1.{}.{}", started_ / 250, 1 + (started_ % 250));
    const Json binding{{"metadata", {{"name", metadata(pod, "name")}}},
                       {"target", {{"name", std::format("node{}", started_)}}}};
    (void)kube_.send(
        {"POST", kube::kPods.path(metadata(pod, "namespace"), metadata(pod, "name")) + "/binding", to_text(binding)});
  }
  const bool running = members_.run(addresses_[uid], {uid, string_at(pod, {"metadata", "labels", api::kClusterLabel}),
                                                      note->peer_url, *program, annotation(api::kOrdersAnnotation)});
  const bool becomes_ready = running && ready_.insert(uid).second;
  if (!is_new && !becomes_ready) return;
  const Json ready{{"type", "Ready"}, {"status", running ? "True" : "False"}};
  set_status(kube_, kube::kPods, pod,
             {{"phase", "Running"}, {"podIP", addresses_[uid]}, {"conditions", Json::array({ready})}});
}

void StandInKubelet::note_arrival(const Json& pod) {
  const std::scoped_lock lock(mutex_);
  uids_[metadata(pod, "name")] = metadata(pod, "uid");
  arrived_.notify_all();
}

StandInKubelet::Clock::duration StandInKubelet::time_replacement(const std::string& ns, const std::string& name) {
  std::unique_lock lock(mutex_);
  const std::string old_uid = uids_[name];
  lock.unlock();
  const auto start = Clock::now();
  e2e::must(kube_.remove(kube::kPods, ns, name, {.grace_seconds = 0}));
  lock.lock();
  e2e::require(arrived_.wait_for(lock, 1min, [&] { return uids_[name] != old_uid; }), name + " was not made again");
  return Clock::now() - start;
}

}  // namespace etcdop::bench
