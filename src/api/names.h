#pragma once

// Names that users' manifests, scripts and stored objects hold. None of them may ever change.
namespace etcdop::api {

inline constexpr char kGroup[] = "etcd.database.coreos.com";
inline constexpr char kApiVersion[] = "etcd.database.coreos.com/v1beta2";

inline constexpr char kAppLabel[] = "app";
inline constexpr char kAppName[] = "etcd";
inline constexpr char kClusterLabel[] = "etcd_cluster";
inline constexpr char kMemberLabel[] = "etcd_node";
inline constexpr char kEpochLabel[] = "etcd.database.coreos.com/epoch";
inline constexpr char kTemplateLabel[] = "etcd.database.coreos.com/template";

// Written by users, on an EtcdCluster.
inline constexpr char kScopeAnnotation[] = "etcd.database.coreos.com/scope";
inline constexpr char kApproveAnnotation[] = "etcd.database.coreos.com/approve";
inline constexpr char kDefragmentAnnotation[] = "etcd.database.coreos.com/defragment";
inline constexpr char kMemberGoneAnnotation[] = "etcd.database.coreos.com/member-gone";

// Written by the operator: on an EtcdCluster,
inline constexpr char kStateAnnotation[] = "etcd.database.coreos.com/state";
inline constexpr char kRestoreAnnotation[] = "etcd.database.coreos.com/restore";
// on pods and PVCs,
inline constexpr char kMemberAnnotation[] = "etcd.database.coreos.com/member";
// and on pods.
inline constexpr char kVersionAnnotation[] = "etcd.version";
inline constexpr char kEtcdCommandAnnotation[] = "etcd.database.coreos.com/program";
inline constexpr char kLauncherConfigAnnotation[] = "etcd.database.coreos.com/orders";

inline constexpr int kClientPort = 2379;
inline constexpr int kPeerPort = 2380;
inline constexpr int kMetricsPort = 2381;
inline constexpr int kLauncherPort = 2382;

}  // namespace etcdop::api
