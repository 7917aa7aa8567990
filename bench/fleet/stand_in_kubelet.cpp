#include "fleet/stand_in_kubelet.h"

#include <format>

#include "api/names.h"
#include "base/json.h"
#include "base/text.h"
#include "e2e/harness/wait.h"
#include "plan/model/state.h"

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
  const auto bind_pvc = [this](const Json& pvc) {
    if (string_at(pvc, {"status", "phase"}) != "Bound") set_status(kube_, kube::kPvcs, pvc, {{"phase", "Bound"}});
  };
  const auto observe_pdb = [this](const Json& pdb) {
    const Json& generation = at(pdb, {"metadata", "generation"});
    if (at(pdb, {"status", "observedGeneration"}) == generation) return;
    set_status(kube_, kube::kPdbs, pdb, {{"observedGeneration", generation}});
  };
  watch(kube::kPods, {[this](const Json& pod) { tend_pod(pod); }, stop_pod});
  watch(kube::kPvcs, {bind_pvc});
  watch(kube::kPdbs, {observe_pdb});
  // Apart from the tending, whose calls would add to the time that is measured.
  watchers_.emplace_back(kube_, kube::Watcher::Options{kube::kPods, "", {.fields = "spec.nodeName="}},
                         kube::Watcher::Handlers{[this](const Json& pod) { note_arrival(pod); }});
}

void StandInKubelet::tend_pod(const Json& pod) {
  const auto annotation = [&](std::string_view key) { return string_at(pod, {"metadata", "annotations", key}); };
  const auto member_metadata = plan::decode_member_metadata(annotation(api::kMemberAnnotation));
  const auto command = protocol::decode_etcd_command(annotation(api::kEtcdCommandAnnotation));
  if (!member_metadata || !command) return;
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
  std::string server_secret;
  for (const Json& volume : at(pod, {"spec", "volumes"}))
    if (string_at(volume, {"name"}) == "member-server-tls") server_secret = string_at(volume, {"secret", "secretName"});
  const std::string config = annotation(api::kLauncherConfigAnnotation);
  const bool running = members_.run(
      addresses_[uid],
      {uid, metadata(pod, "namespace"), string_at(pod, {"metadata", "labels", api::kClusterLabel}),
       member_metadata->peer_url, server_secret, *command,
       protocol::decode_launcher_config(config).value_or(protocol::LauncherConfig{}), stable_hash(config)});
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
