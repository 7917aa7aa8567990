#pragma once

#include <map>
#include <string>
#include <vector>

#include "e2e/harness/namespace.h"
#include "etcd/client.h"

namespace etcdop::e2e {

// For a spec's `pod`, in YAML's flow style.
inline const std::string kPvc =
    "persistentVolumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

// How a client gets in. The Secrets are read again for each connection, as a pod would see them change.
struct Access {
  std::string tls_secret;   // empty means plaintext
  std::string root_secret;  // empty means no login
};

// An EtcdCluster, which need not exist yet, and the etcd behind it.
class Cluster {
 public:
  Cluster(const Namespace& ns, std::string name, Access access = {});

  [[nodiscard]] const Namespace& ns() const { return *ns_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  // Each `spec` is YAML in flow style, such as "{size: 3, version: 3.5.16}". None of these waits.
  [[nodiscard]] std::string manifest(const std::string& spec) const;
  void apply(const std::string& spec) const;
  void patch(const std::string& spec) const;
  void remove() const;
  // Deletes them by force. Each etcd still runs for a moment, in which the operator can remove its member.
  void kill_pods(const Names& names) const;
  // The same after cutting them all off, as when their nodes lose power. None of them can vote again.
  void lose_pods(const Names& names) const;

  // Waits until status says that the present spec is reached, and Kubernetes and etcd themselves agree.
  void wait_until_settled() const;
  // `state` is "True" or "False", optionally with a reason: "False/QuorumLost". Returns the condition.
  Object wait_for(const std::string& condition, const std::string& state, const std::string& in_message = "") const;
  void wait_until_no_pods() const;

  [[nodiscard]] Object object() const;
  [[nodiscard]] std::vector<Object> pods() const;
  [[nodiscard]] std::vector<Object> pvcs() const;
  [[nodiscard]] Object pod_on(const std::string& node) const;
  // Each pod's UID and containers' IDs, which stay the same exactly as long as nothing is restarted.
  [[nodiscard]] Names processes() const;

  // What etcd itself says.
  [[nodiscard]] std::map<std::string, etcd::MemberId> member_ids() const;
  [[nodiscard]] std::uint64_t id() const;
  [[nodiscard]] std::int64_t revision() const;
  [[nodiscard]] Object leader() const;
  [[nodiscard]] Object follower() const;

  [[nodiscard]] etcd::Target service_target() const;
  [[nodiscard]] etcd::Target target(const Object& pod) const;
  // Through the client Service, or straight to one member.
  [[nodiscard]] etcd::Client client() const;
  [[nodiscard]] etcd::Client client(const Object& pod) const;

 private:
  [[nodiscard]] etcd::Target target(const std::string& address, const std::string& host) const;
  [[nodiscard]] Object pod_that(bool leads) const;
  void require_settled() const;

  const Namespace* ns_;
  std::string name_;
  Access access_;
};

}  // namespace etcdop::e2e
