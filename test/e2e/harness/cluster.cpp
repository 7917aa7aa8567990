#include "e2e/harness/cluster.h"

#include <algorithm>

#include "base/text.h"
#include "e2e/harness/damage.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {
namespace {

etcd::Client connect(etcd::Target target) {
  static const etcd::Pool pool;
  return pool.client(std::move(target), 10s);
}

std::string state_of(const Object& condition) { return condition["status"] + "/" + condition["reason"]; }

void require_same(const Names& found, const Names& pods, const std::string& what) {
  require(found == pods, what + " are [" + join(found, " ") + "], but the pods are [" + join(pods, " ") + "]");
}

}  // namespace

Cluster::Cluster(const Namespace& ns, std::string name, Access access)
    : ns_(&ns), name_(std::move(name)), access_(std::move(access)) {}

std::string Cluster::manifest(const std::string& spec) const {
  return "apiVersion: etcd.database.coreos.com/v1beta2\nkind: EtcdCluster\nmetadata:\n  name: " + name_ +
         "\nspec: " + spec + "\n";
}

void Cluster::apply(const std::string& spec) const {
  step(name_ + " is to be " + spec);
  ns_->apply(manifest(spec));
}

void Cluster::patch(const std::string& spec) const {
  ns_->kubectl("patch etcdcluster " + name_ + " --type merge --patch " + shell_word("spec: " + spec));
}

void Cluster::remove() const { ns_->kubectl("delete etcdcluster " + name_); }

void Cluster::kill_pods(const Names& names) const {
  step("Kill " + join(names, " "));
  for (const std::string& name : names) {
    const auto removed = kubernetes().remove(kube::kPods, ns_->name(), name, {.grace_seconds = 0});
    if (!failed_with(removed, Code::NotFound)) must(removed);
  }
}

void Cluster::lose_pods(const Names& names) const {
  for (const std::string& name : names) run_in_network_of(ns_->get(kube::kPods, name), "ip link set eth0 down");
  kill_pods(names);
}

void Cluster::require_settled() const {
  const Object cluster = object();
  const std::string observed = cluster["status.observedGeneration"];
  require(observed.empty() || observed == cluster["metadata.generation"], "status is about an older spec");
  const Object progressing = cluster.condition("Progressing");
  require(state_of(progressing) == "False/Settled", "Progressing is " + progressing[""]);
  require(cluster.condition("Available")["status"] == "True", "Available is " + cluster.condition("Available")[""]);
  require(cluster["status.size"] == cluster["spec.size"], "status.size is " + cluster["status.size"]);
  const std::string version = cluster["status.currentVersion"];
  require(!version.empty() && (cluster["spec.version"].empty() || cluster["spec.version"].contains(version)),
          "status.currentVersion is " + version);

  const std::vector<Object> members = pods();
  require(std::to_string(members.size()) == cluster["spec.size"], "the pods are " + join(names_of(members), " "));
  require_same(cluster.texts("status.members.ready"), names_of(members), "the ready members in status");
  for (const Object& pod : members) require(pod.ready(), pod.name() + " is not Ready");
  for (const Object& pod : members) {
    const etcd::Status status = must(client(pod).status());
    require(status.version == version, pod.name() + " runs " + status.version);
    require(status.leader != 0 && !status.is_learner, pod.name() + " is not a voter with a leader");
    require(to_hex(status.cluster_id) == cluster["status.clusterID"], pod.name() + " has another cluster ID");
  }
  Names listed;
  for (const auto& [member, id] : member_ids()) listed.push_back(member);
  require_same(listed, names_of(members), "etcd's members");
}

void Cluster::wait_until_settled() const {
  const auto settled = [&] {
    require_settled();
    return true;
  };
  // One edit may replace every member in turn.
  eventually(name_ + " is settled", settled, 2 * kTimeout);
}

Object Cluster::wait_for(const std::string& condition, const std::string& state, const std::string& in_message) const {
  Object found;
  eventually(name_ + " has " + condition + "=" + state + " " + in_message, [&] {
    found = object().condition(condition);
    require(state_of(found).starts_with(state) && found["message"].contains(in_message), "it is " + found[""]);
    return true;
  });
  return found;
}

void Cluster::wait_until_no_pods() const {
  eventually(name_ + " has no pods", [&] { return pods().empty(); });
}

Object Cluster::object() const { return ns_->get(kClusters, name_); }

std::vector<Object> Cluster::pods() const { return ns_->list(kube::kPods, "app=etcd,etcd_cluster=" + name_); }

std::vector<Object> Cluster::pvcs() const { return ns_->list(kube::kPvcs, "app=etcd,etcd_cluster=" + name_); }

Object Cluster::pod_on(const std::string& node) const {
  for (const Object& pod : pods())
    if (pod["spec.nodeName"] == node) return pod;
  throw Failure(name_ + " has no pod on " + node);
}

Names Cluster::processes() const {
  Names found;
  for (const Object& pod : pods())
    found.push_back(join({pod.name(), pod.uid(), pod["status.containerStatuses.0.containerID"]}, " "));
  return found;
}

std::map<std::string, etcd::MemberId> Cluster::member_ids() const {
  const std::vector<Object> members = pods();
  const auto serving = std::ranges::find_if(members, &Object::ready);
  require(serving != members.end(), name_ + " has no Ready pod");
  std::map<std::string, etcd::MemberId> ids;
  for (const etcd::Member& member : must(client(*serving).members()).members) ids[member.name] = member.id;
  return ids;
}

std::uint64_t Cluster::id() const { return must(client(leader()).status()).cluster_id; }

std::int64_t Cluster::revision() const { return must(client(leader()).status()).revision; }

Object Cluster::pod_that(bool leads) const {
  Object found;
  eventually(name_ + (leads ? " has a leader" : " has a follower"), [&] {
    return std::ranges::any_of(pods(), [&](const Object& pod) {
      if (!pod.ready()) return false;
      const auto status = client(found = pod).status();
      return status && status->leader != 0 && (status->leader == status->member_id) == leads;
    });
  });
  return found;
}

Object Cluster::leader() const { return pod_that(true); }

Object Cluster::follower() const { return pod_that(false); }

etcd::Target Cluster::target(const std::string& address, const std::string& host) const {
  require(!address.empty(), host + " has no address");
  etcd::Target target{.address = address};
  if (!access_.tls_secret.empty()) {
    const Object secret = ns_->get(kube::kSecrets, access_.tls_secret);
    const auto either = [&](const std::string& standard, const std::string& original) {
      return secret.secret(standard).empty() ? secret.secret(original) : secret.secret(standard);
    };
    target.tls = {either("ca.crt", "etcd-client-ca.crt"), either("tls.crt", "etcd-client.crt"),
                  either("tls.key", "etcd-client.key"), host + "." + ns_->name() + ".svc"};
  }
  if (!access_.root_secret.empty())
    target.login = {"root", std::string(trim(ns_->get(kube::kSecrets, access_.root_secret).secret("password")))};
  return target;
}

etcd::Target Cluster::service_target() const {
  return target(ns_->get(kube::kServices, name_ + "-client")["spec.clusterIP"], name_ + "-client");
}

etcd::Target Cluster::target(const Object& pod) const { return target(pod["status.podIP"], pod.name() + "." + name_); }

etcd::Client Cluster::client() const {
  // kube-proxy learns of a Ready pod a moment after the operator does.
  eventually("the Service of " + name_ + " leads to a member",
             [&] { return !failed_with(connect(service_target()).status(), Code::Unavailable); });
  return connect(service_target());
}

etcd::Client Cluster::client(const Object& pod) const { return connect(target(pod)); }

}  // namespace etcdop::e2e
