#pragma once

#include "backup/workers.h"
#include "controller/storage/location.h"

// The pods that do whatever takes room in proportion to a database, so that the operator's own need not.
namespace etcdop::controller {

// The object that a pod works for, and goes with.
struct ScratchOwner {
  std::string kind;
  Key key;
  std::string uid;
  std::function<api::PodPolicy()> pod_policy;  // of its cluster, whose nodes, pull secrets and user the pod gets
  std::string reader_token_hash;               // as in plan::ScratchOrder
};

// `context` and `options` must outlive the result.
backup::ScratchPods scratch_pods_for(const Context& context, const BackupOptions& options, ScratchOwner owner,
                                     bool only_holds = false);

// Deletes the pods that this controller has made for objects of `kind`, if `is_done_with` their owner's UID.
void delete_scratch_pods(const Context& context, const BackupOptions& options, const std::string& kind,
                         const std::string& ns, const std::function<bool(const std::string& uid)>& is_done_with);
// When a controller starts: those that it left behind when it was killed.
void delete_leftover_pods(
    const Context& context, const BackupOptions& options, const std::string& kind,
    const std::function<bool(const std::string& uid)>& is_done_with = [](const std::string&) { return true; });

}  // namespace etcdop::controller
