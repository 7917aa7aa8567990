#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "plan/model/action.h"

// The Kubernetes objects that actions call for.
namespace etcdop::plan {

inline constexpr char kEtcdContainer[] = "etcd";
// Lists the annotations that came from spec.service, so that one that leaves the spec can leave the Service.
inline constexpr char kOwnAnnotations[] = "etcd.database.coreos.com/annotations";
inline constexpr char kPreflightOfAnnotation[] = "etcd.database.coreos.com/trial-of";
inline constexpr char kSpecHashAnnotation[] = "etcd.database.coreos.com/spec-hash";
// The generation at which the object had that spec. Without it, the first.
inline constexpr char kSpecGenerationAnnotation[] = "etcd.database.coreos.com/spec-generation";
// On a PDB that we gave that policy. Its spec cannot tell, since Kubernetes drops the field before 1.27.
inline constexpr char kEvictsUnreadyAnnotation[] = "etcd.database.coreos.com/evicts-unready";
// Says which controller of which operator has made a scratch pod.
inline constexpr char kScratchLabel[] = "etcd.database.coreos.com/scratch";

struct ClusterName {
  std::string name;
  std::string uid;
};

// What the operator knows of where it runs.
struct Platform {
  std::string launcher_image;
  bool assigns_user_ids = false;          // as OpenShift does, which refuses a pod that picks its own
  std::vector<std::string> pull_secrets;  // for every new pod, beside its cluster's own
  std::string store_secret;               // the platform store's, in the operator's own namespace
  std::string architecture;               // of `launcher_image`, if it has only one
  std::string init_image;                 // has only the launcher, for pods that need no more. May be empty
  std::string signer;                     // this operator's public key
};

// A pod in which a worker restores a backup on trial, replays a change log, or keeps a survivor's data.
struct ScratchOrder {
  std::string owner_kind;
  ClusterName owner;
  std::string controller;  // the value of kScratchLabel
  std::int64_t bytes = 0;  // of the database, with all that is replayed on it
  bool only_holds = false;
  std::string token_hash;
  std::string reader_token_hash;  // of someone who fetches a result later, so the pod outlasts its worker
  api::PodPolicy like;            // of the cluster that it is for
};

Json owner_references(const ClusterName& cluster);
Json pod_manifest(const ClusterName& cluster, const Platform& platform, const CreatePod& pod);
Json preflight_manifest(const ClusterName& cluster, const Platform& platform, const CreatePreflightPod& preflight);
Json scratch_manifest(const Platform& platform, const ScratchOrder& order);
Json pvc_manifest(const ClusterName& cluster, const CreatePvc& pvc);
Json service_manifest(const ClusterName& cluster, const ServiceShape& shape);
Json pdb_manifest(const ClusterName& cluster, const ApplyPdb& pdb);
Json certificate_manifest(const ClusterName& cluster, const ApplyCertificate& certificate);
Json network_policy_manifest(const ClusterName& cluster, const std::string& spec);

// What `object` has been given of `spec.commonMetadata`.
api::Metadata common_metadata_of(const Json& object);
// For an object's `metadata`.
Json common_metadata_patch(const api::Metadata& before, const api::Metadata& after);
// For a new object. It keeps its own keys.
Json with_common_metadata(Json manifest, const api::Metadata& common);

// Whether a container of the pod can read this Secret.
bool reads_secret(const Json& pod, const std::string& secret);

// etcd's command line, less what the launcher adds from the start token and the EtcdCommand.
std::vector<std::string> etcd_flags(const CreatePod& pod);

}  // namespace etcdop::plan
