// Each way in which a member fails to start or is killed, first in a new cluster and then in a running one.

#include <gmock/gmock.h>

#include "api/releases.h"
#include "e2e/backed_up.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/damage.h"
#include "kube/resource.h"
#include "pki/certificate.h"

namespace etcdop::e2e {
namespace {

using Deed = std::function<void(const Cluster&)>;

struct Fault {
  std::string name;
  std::string reason;  // of the state and the event
  std::string cause;   // in the words of whoever refused
  std::string advice;
  Deed harm;
  Deed follow_advice;
  bool needs_members = false;  // so it cannot strike a new cluster
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }  // NOLINT(readability-identifier-naming)

Deed spec(const std::string& fields) {
  return [fields](const Cluster& cluster) { cluster.apply("{" + fields + "}"); };
}

void set_quota(const Cluster& cluster, const std::string& hard) {
  cluster.ns().apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {" + hard + "}}}");
  eventually("the quota is in force", [&] {
    const Object quota = cluster.ns().get({"v1", "resourcequotas"}, "tight");
    return quota["status.hard"] == quota["spec.hard"];
  });
}

Deed under_quota(const std::string& memory) {
  return [memory](const Cluster& cluster) {
    set_quota(cluster, "requests.memory: 1Gi");
    cluster.apply("{size: 3, pod: {resources: {requests: {memory: " + memory + "}}}}");
  };
}

Deed peer_certificate(const std::string& service, Duration valid_in) {
  return [=](const Cluster& cluster) {
    static const pki::KeyPair ca = must(pki::make_ca("ca", wall_time() - 1h, wall_time() + 9000h));
    const std::string host = "*." + service + "." + cluster.ns().name() + ".svc";
    const pki::KeyPair leaf = must(pki::issue(ca, {.dns_names = {host, host + "." + sandbox_setting("SANDBOX_DOMAIN")},
                                                   .for_servers = true,
                                                   .for_clients = true,
                                                   .not_before = wall_time() + valid_in,
                                                   .not_after = wall_time() + 8000h}));
    put_secret(cluster.ns(), "peer",
               {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}, {"ca.crt", ca.certificate}});
    cluster.apply("{size: 3, TLS: {static: {member: {peerSecret: peer}}}}");
  };
}

// A quota holds back the third pod of a new cluster, and with it the start, until the other two are cut off.
void block_peers(const Cluster& cluster) {
  set_quota(cluster, "pods: 3");
  cluster.apply("{size: 3}");
  const auto runs = [](const Object& pod) { return !pod["status.containerStatuses.0.state.running"].empty(); };
  eventually("two pods run", [&] { return std::ranges::count_if(cluster.pods(), runs) >= 2; });
  for (const Object& pod : cluster.pods()) {
    run_in_network_of(pod,
                      "nft 'table inet wall { chain in { type filter hook input priority 0; tcp dport 2380 reject; tcp "
                      "sport 2380 drop; }; }'");
  }
  cluster.ns().kubectl("delete resourcequota tight");
}

void unblock_peers(const Cluster& cluster) {
  for (const Object& pod : cluster.pods()) run_in_network_of(pod, "nft flush ruleset");
}

// Each time round it is given more room.
Deed more_room(const std::string& volume) {
  return [volume](const Cluster& cluster) {
    cluster.apply(std::format("{{size: 3, pod: {{{}: {{sizeLimit: {}Mi}}}}}}", volume, cluster.object() ? 512 : 256));
  };
}

void fill_a_volume(const Cluster& cluster) {
  fill_volume(cluster.follower(), 300);
  for (int count = 0; count < 10; ++count) std::ignore = cluster.client().put("large", std::string(1 << 20, 'x'));
}

std::vector<Fault> faults() {
  const Deed three = spec("size: 3");
  const Deed one = spec("size: 1");  // so that no member runs while the spec is wrong
  const Deed good_certificate = peer_certificate("db", -1h);
  return {
      {"Image", "ImageUnavailable", "registry.invalid/etcd:v" + api::default_version().text() + " cannot be pulled: ",
       "spec.repository", spec("size: 3, repository: registry.invalid/etcd"), three},
      {"Scheduling", "Unschedulable", "didn't match Pod's node affinity/selector", "spec.pod.nodeSelector",
       spec("size: 3, pod: {nodeSelector: {disk: none}}"), three},
      {"Quota", "Refused", "exceeded quota: tight", "ask for less in spec.pod", under_quota("2Gi"),
       under_quota("16Mi")},
      {"Admission", "Refused", "violates PodSecurity", "Correct the spec",
       spec("size: 3, pod: {containerSecurityContext: {capabilities: {add: [SYS_TIME]}}}"), three},
      {"Volume", "VolumeUnavailable", "\"absent\" not found", "spec.pod.persistentVolumeClaimSpec",
       spec("size: 3, pod: {persistentVolumeClaimSpec: {storageClassName: absent, resources: {requests: {storage: "
            "8Gi}}}}"),
       three},
      {"Setting", "BadSetting", "invalid value \"soon\"", "spec.pod.etcdEnv",
       spec("size: 1, pod: {etcdEnv: [{name: ETCD_HEARTBEAT_INTERVAL, value: soon}]}"), one},
      {"Reference", "BadSetting", "secret \"absent\" not found", "spec.pod.etcdEnv",
       spec("size: 3, pod: {etcdEnv: [{name: ETCD_LOG_LEVEL, valueFrom: {secretKeyRef: {name: absent, key: level}}}]}"),
       three},
      {"Certificate", "CertificateUnusable", "Secret peer", "Put a usable certificate", peer_certificate("other", -1h),
       good_certificate},
      {"Clock", "CertificateUnusable", "not valid before", "Synchronise the clocks", peer_certificate("db", 5h),
       good_certificate},
      {"Memory", "OutOfMemory", "memory", "spec.pod.resources.limits.memory",
       spec("size: 1, pod: {resources: {limits: {memory: 8Mi}}}"), one},
      {"MemoryWithoutPvcs", "OutOfMemory", "memory", "spec.pod.resources.limits.memory",
       spec("size: 3, pod: {emptyDir: {}, resources: {limits: {memory: 8Mi}}}"), spec("size: 3, pod: {emptyDir: {}}")},
      {"SmallDisk", "DiskFull", "etcd needs 224Mi", "spec.pod.inMemory.sizeLimit",
       spec("size: 3, pod: {inMemory: {sizeLimit: 64Mi}}"), more_room("inMemory")},
      {"FullDisk", "DiskFull", "no space left on device", "spec.pod.inMemory.sizeLimit", fill_a_volume,
       more_room("inMemory"), true},
      {"Network", "NetworkBlocked", ":2380", "port 2380", block_peers, unblock_peers},
  };
}

class Diagnoses : public NamespaceTest, public testing::WithParamInterface<Fault> {
 protected:
  void SetUp() override {
    install_definitions();
    ns.install_operator(kDefaultStorage);
  }

  [[nodiscard]] static bool explains(const std::string& text) {
    require(text.contains(GetParam().cause) && text.contains(GetParam().advice), "it says: " + text);
    return true;
  }

  // A repeated event only has its count raised.
  [[nodiscard]] std::int64_t count_events() const {
    std::int64_t count = 0;
    for (const Object& event : ns.list(kube::kEvents))
      if (event["involvedObject.name"] == "db" && event["reason"] == GetParam().reason)
        count += parse_integer(event["count"]).value_or(1);
    return count;
  }

  void strike() const {
    const Fault& fault = GetParam();
    const std::int64_t earlier_events = count_events();
    fault.harm(db);
    eventually("the status names the cause", [&] {
      const Object object = db.object();
      const std::string state = object["status.state"];
      EXPECT_NE(state, "DataLost");
      require(state == fault.reason || state == "QuorumLost",
              "the state is " + state + ": " + object["status.message"]);
      return explains(object["status.message"] + " " + object["status.nextStep"]);
    });
    step(ns.kubectl("get etcdcluster db --output wide"));
    eventually("so does doctor", [&] {
      const Outcome doctor = attempt("build/bin/kubectl-etcd --namespace " + ns.name() + " doctor db");
      return !doctor.ok && explains(doctor.out);
    });
    eventually("so does an event",
               [&] { return count_events() > earlier_events && explains(join(ns.events("db"), "\n")); });
    EXPECT_EQ(count_events(), earlier_events + 1);
  }

  void heal() const {
    GetParam().follow_advice(db);
    db.wait_until_settled();
    eventually("the headline is back to normal", [&] { return db.object()["status.state"] == "Settled"; });
  }

  const Cluster db{ns, "db"};
};

TEST_P(Diagnoses, NameTheCauseAndTheirAdviceHeals) {
  if (!GetParam().needs_members) strike();
  heal();
  write_key(db, "kept");
  const std::uint64_t id = db.id();
  step("The same in a running cluster");
  strike();
  heal();
  EXPECT_EQ(value_of(db, "key"), "kept");
  EXPECT_EQ(db.id(), id);
}

INSTANTIATE_TEST_SUITE_P(, Diagnoses, testing::ValuesIn(faults()), testing::PrintToStringParamName());

using Eviction = OperatorTest;

// The member is replaced at once, so only the event lasts.
TEST_F(Eviction, IsQuotedAndHealed) {
  const Cluster cluster = create("db", "{size: 3, pod: {emptyDir: {sizeLimit: 256Mi}}}");
  write_key(cluster, "kept");
  fill_volume(cluster.follower(), 300);
  ns.wait_for_event("db", "Evicted", "exceeds the limit \"256Mi\"");
  cluster.wait_until_settled();
  EXPECT_EQ(value_of(cluster, "key"), "kept");
}

}  // namespace
}  // namespace etcdop::e2e
