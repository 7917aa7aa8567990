#pragma once

#include <string>

#include "e2e/harness/cluster.h"

namespace etcdop::e2e {

struct LegacyLayout {
  int size = 3;
  std::string version = "3.3.15";  // the legacy operator's probes need an image with a shell
  bool pvcs = false;
  bool tls = false;  // makes the Secrets `peer`, `server` and `etcd-client`
};

// The EtcdCluster's `TLS` for such a layout.
inline const std::string kLegacyTls =
    "TLS: {static: {member: {peerSecret: peer, serverSecret: server}, operatorSecret: etcd-client}}";

// Does what coreos/etcd-operator would have done for an EtcdCluster that exists, while no operator runs: the Services,
// a seed, the other members one at a time, and the status. The legacy operator itself cannot start a member on this
// Kubernetes.
void build_as_legacy(const Cluster& cluster, const LegacyLayout& layout);

// Adds a voter and never makes its pod, as the legacy operator does when it fails between the two.
void add_orphan_voter(const Cluster& cluster);

// Ends the etcd in one of the legacy operator's pods, and waits until the pod has ended with it.
void end_etcd_in(const Cluster& cluster, const Object& pod);

}  // namespace etcdop::e2e
