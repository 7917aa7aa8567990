#include "controller/storage/scratch_pods.h"

#include "base/json.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "controller/observe/objects.h"
#include "controller/storage/delivery.h"
#include "pki/encoding.h"
#include "protocol/restore_channel.h"

namespace etcdop::controller {
namespace {

// Then the cause is reported, and the task tried again. A node that is being added, or a pull, goes on meanwhile.
constexpr Duration kTimeToStart = 2min;

std::string controller_id(const Context& context, const BackupOptions& options, const std::string& kind) {
  return lower_case(kind) + "-" + to_hex(stable_hash(context.own_namespace + "/" + options.lock_name));
}

// Empty unless one of its containers has failed, or it has been evicted.
std::string cause_of_failure(const Json& pod) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : at(pod, {"status", list})) {
      const Json& exit = at(container, {"state", "terminated"});
      if (integer_at(exit, {"exitCode"}) != 0 && string_at(pod, {"status", "message"}).empty())
        return string_at(exit, {"reason"}) + " " + std::string(trim(string_at(exit, {"message"})));
    }
  }
  return string_at(pod, {"status", "phase"}) == "Failed" ? string_at(pod, {"status", "message"}) : "";
}

// The worker does the rest of the waiting, since the kubelet is slower to say that the pod listens.
Result<> await_address(const Context& context, const ScratchOwner& owner, protocol::ScratchPod& pod,
                       const std::stop_token& stop) {
  const Time created = wall_time();
  std::string problem = "it is slow to start";
  for (Duration waited{}; waited < kTimeToStart; waited = wall_time() - created) {
    if (!pause_for(std::clamp<Duration>(waited / 20, 100ms, 2s), stop)) return fail(Code::Unavailable, "cancelled");
    const auto object = context.kube.get(kube::kPods, owner.key.ns, pod.name);
    if (failed_with(object, Code::NotFound)) return fail(object.error());
    if (!object) continue;
    const plan::Pod seen = read_pod(*object).object;
    if (seen.finished) return fail(Code::Unavailable, "it has ended: " + cause_of_failure(*object));
    if (!seen.problem.empty()) problem = seen.problem;
    pod.address = seen.ip;
    pod.fingerprint = fingerprint_of(*object);
    // The API server forwards no port before it knows that the pod runs.
    const bool can_be_read = owner.reader_token_hash.empty() || string_at(*object, {"status", "phase"}) == "Running";
    if (!pod.address.empty() && !pod.fingerprint.empty() && can_be_read) return {};
  }
  return fail(Code::Unavailable, problem);
}

void delete_pod(const Context& context, const std::string& ns, const std::string& name) {
  const auto deleted = context.kube.remove(kube::kPods, ns, name);
  if (!deleted && deleted.error().code != Code::NotFound)
    log::warning("cannot delete a scratch pod", {{"pod", ns + "/" + name}, {"error", deleted.error().message}});
}

Result<protocol::ScratchPod> create_pod(const Context& context, const BackupOptions& options, const ScratchOwner& owner,
                                        plan::ScratchOrder order, const std::stop_token& stop) {
  protocol::ScratchPod pod{.port = protocol::kRestorePort, .token = pki::hex_encode(pki::random_bytes(16))};
  order.owner_kind = owner.kind;
  order.owner = {owner.key.name, owner.uid};
  order.controller = controller_id(context, options, owner.kind);
  order.token_hash = pki::sha256_hex(pod.token);
  order.reader_token_hash = owner.reader_token_hash;
  order.like = owner.pod_policy();
  const Json manifest = plan::scratch_manifest(TRY(options.platform), order);
  pod.name = string_at(TRY(context.kube.create(kube::kPods, owner.key.ns, manifest)), {"metadata", "name"});
  const Result<> started = await_address(context, owner, pod, stop);
  if (started) return pod;
  delete_pod(context, owner.key.ns, pod.name);
  return fail(started.error());
}

}  // namespace

backup::ScratchPods scratch_pods_for(const Context& context, const BackupOptions& options, ScratchOwner owner,
                                     bool only_holds) {
  const auto remove = [&context, ns = owner.key.ns](const protocol::ScratchPod& pod) {
    const std::string cause = context.kube.get(kube::kPods, ns, pod.name).transform(cause_of_failure).value_or("");
    if (!cause.empty()) log::warning("a scratch pod has failed", {{"pod", ns + "/" + pod.name}, {"cause", cause}});
    delete_pod(context, ns, pod.name);
  };
  auto create = [&context, &options, owner = std::move(owner), only_holds](std::int64_t bytes,
                                                                           const std::stop_token& stop) {
    // Whatever the cause, it says nothing about the backup.
    return create_pod(context, options, owner, {.bytes = bytes, .only_holds = only_holds}, stop)
        .transform_error([](const Error& error) {
          return Error{Code::Unavailable, "cannot start a scratch pod: " + error.message};
        });
  };
  return {std::move(create), remove};
}

void delete_scratch_pods(const Context& context, const BackupOptions& options, const std::string& kind,
                         const std::string& ns, const std::function<bool(const std::string& uid)>& is_done_with) {
  const std::string selector = std::string(plan::kScratchLabel) + "=" + controller_id(context, options, kind);
  std::vector<Key> pods;
  // If it fails, they go with their owners.
  (void)context.kube.list(kube::kPods, ns, {selector}, [&](const Json& pod) {
    if (std::ranges::any_of(read_pod(pod).owner_uids, is_done_with)) pods.push_back(key_of(pod));
  });
  for (const Key& pod : pods) delete_pod(context, pod.ns, pod.name);
}

void delete_leftover_pods(const Context& context, const BackupOptions& options, const std::string& kind,
                          const std::function<bool(const std::string& uid)>& is_done_with) {
  in_parallel(context.namespaces, [&](const std::string& ns) {
    delete_scratch_pods(context, options, kind, ns, is_done_with);
    return true;
  });
}

}  // namespace etcdop::controller
