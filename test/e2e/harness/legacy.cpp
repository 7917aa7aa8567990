#include "e2e/harness/legacy.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/wait.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

constexpr kube::Resource kEndpointSlices{"discovery.k8s.io/v1", "endpointslices"};
constexpr char kOperatorTls[] = "/etc/etcdtls/operator/etcd-tls";

std::string domain_of(const Cluster& cluster) { return cluster.name() + "." + cluster.ns().name() + ".svc"; }

void add_voter(const Cluster& cluster, const std::string& via, const std::string& peer_url) {
  eventually("etcd takes a voter at " + peer_url, [&] {
    const auto added = cluster.client(cluster.ns().get(kube::kPods, via)).add_member(peer_url, etcd::Role::Voter);
    if (!failed_with(added, Code::AlreadyExists)) must(added);
    return true;
  });
}

class Builder {
 public:
  Builder(const Cluster& cluster, const LegacyLayout& layout)
      : cluster_(cluster), ns_(cluster.ns()), layout_(layout), scheme_(layout.tls ? "https://" : "http://") {}

  void build() {
    // Its pods run as root.
    run("kubectl label namespace " + ns_.name() + " pod-security.kubernetes.io/enforce-");
    if (layout_.tls) make_secrets();
    make_service(cluster_.name(), /*headless=*/true);
    make_service(cluster_.name() + "-client", /*headless=*/false);
    // What its annotation meant on the Kubernetes of its day.
    patch(kube::kServices, cluster_.name(), {{"spec", {{"publishNotReadyAddresses", true}}}});
    for (int count = 0; count < layout_.size; ++count) {
      names_.push_back(cluster_.name() + "-" + pki::hex_encode(pki::random_bytes(5)));
      if (layout_.pvcs) make_pvc(names_.back());
      make_pod(names_.back());
    }
    wait_for_addresses();
    for (const std::string& name : names_) start(name);
    eventually("the legacy operator's pods are Ready",
               [&] { return std::ranges::all_of(cluster_.pods(), &Object::ready); });
    patch(kube::kServices, cluster_.name(), {{"spec", {{"publishNotReadyAddresses", nullptr}}}});
    write_status();
  }

 private:
  [[nodiscard]] std::string host_of(const std::string& name) const { return name + "." + domain_of(cluster_); }
  [[nodiscard]] std::string peer_url(const std::string& name) const { return scheme_ + host_of(name) + ":2380"; }

  [[nodiscard]] Json metadata(const std::string& name) const {
    const Json owner{{"apiVersion", kClusters.api_version},
                     {"kind", "EtcdCluster"},
                     {"name", cluster_.name()},
                     {"uid", cluster_.object().uid()},
                     {"controller", true}};
    return {{"name", name},
            {"labels", {{"app", "etcd"}, {"etcd_cluster", cluster_.name()}}},
            {"ownerReferences", Json::array({owner})}};
  }

  void create(kube::Resource resource, const Json& metadata, const Json& spec) const {
    must(kubernetes().create(resource, ns_.name(), {{"metadata", metadata}, {"spec", spec}}));
  }

  void patch(kube::Resource resource, const std::string& name, const Json& change) const {
    must(kubernetes().strategic_patch(resource, ns_.name(), name, change));
  }

  void make_secrets() const {
    const Authority ca;
    const std::string members = "*." + domain_of(cluster_);
    const std::map<std::string, Names> hosts{
        {"peer", {members, members + "." + sandbox_setting("SANDBOX_DOMAIN")}},
        {"server", {members, cluster_.name() + "-client." + ns_.name() + ".svc", "localhost"}},
        {"etcd-client", {}}};
    for (const auto& [name, names] : hosts) {
      const Leaf leaf = ca.issue(names);
      put_secret(ns_, name,
                 {{name + ".crt", leaf.certificate}, {name + ".key", leaf.key}, {name + "-ca.crt", ca.certificate()}});
    }
  }

  void make_service(const std::string& name, bool headless) const {
    Json meta = metadata(name);
    meta["annotations"]["service.alpha.kubernetes.io/tolerate-unready-endpoints"] = "true";
    Json spec{{"selector", meta["labels"]}};
    spec["ports"].push_back({{"name", "client"}, {"port", 2379}, {"targetPort", 2379}});
    if (headless) {
      spec["clusterIP"] = "None";
      spec["ports"].push_back({{"name", "peer"}, {"port", 2380}, {"targetPort", 2380}});
    }
    create(kube::kServices, meta, spec);
  }

  void make_pvc(const std::string& name) const {
    create(kube::kPvcs, metadata(name),
           Json::parse(R"({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})"));
  }

  [[nodiscard]] Names command(const std::string& name) const {
    Names members;
    for (const std::string& member : names_) members.push_back(member + "=" + peer_url(member));
    const bool seed = members.size() == 1;
    Names words{"/usr/local/bin/etcd",
                "--data-dir=/var/etcd/data",
                "--name=" + name,
                "--initial-advertise-peer-urls=" + peer_url(name),
                "--listen-peer-urls=" + scheme_ + "0.0.0.0:2380",
                "--listen-client-urls=" + scheme_ + "0.0.0.0:2379",
                "--advertise-client-urls=" + scheme_ + host_of(name) + ":2379",
                "--initial-cluster=" + join(members, ","),
                seed ? "--initial-cluster-state=new" : "--initial-cluster-state=existing"};
    const auto secure = [&](const std::string& flag, const std::string& role) {
      const std::string files = "/etc/etcdtls/member/" + role + "-tls/" + role;
      words.insert(words.end(), {flag + "client-cert-auth=true", flag + "trusted-ca-file=" + files + "-ca.crt",
                                 flag + "cert-file=" + files + ".crt", flag + "key-file=" + files + ".key"});
    };
    if (layout_.tls) {
      secure("--peer-", "peer");
      secure("--", "server");
    }
    if (seed) words.push_back("--initial-cluster-token=" + cluster_.object().uid());
    return words;
  }

  [[nodiscard]] Json probe(int delay, int timeout, int period) const {
    const std::string files = std::string(kOperatorTls) + "/etcd-client";
    const std::string options = !layout_.tls ? ""
                                             : "--endpoints=https://localhost:2379 --cert=" + files +
                                                   ".crt --key=" + files + ".key --cacert=" + files + "-ca.crt ";
    return {{"exec", {{"command", {"/bin/sh", "-ec", "ETCDCTL_API=3 etcdctl " + options + "endpoint status"}}}},
            {"initialDelaySeconds", delay},
            {"timeoutSeconds", timeout},
            {"periodSeconds", period},
            {"failureThreshold", 3}};
  }

  // It waits, for want of an image, until `start`. A name that is looked up too early stays unknown for 30 s.
  void make_pod(const std::string& name) const {
    // In full, since the sandbox's nslookup does not search.
    const std::string lookup = "nslookup " + host_of(name) + "." + sandbox_setting("SANDBOX_DOMAIN");
    const Json check_dns{{"name", "check-dns"},
                         {"image", "not-yet"},
                         {"imagePullPolicy", "Never"},
                         {"command", {"/bin/sh", "-c", "until " + lookup + "; do sleep 1; done"}}};
    Json etcd{{"name", "etcd"},
              {"image", "quay.io/coreos/etcd:v" + layout_.version},
              {"command", command(name)},
              {"ports", {{{"name", "server"}, {"containerPort", 2380}}, {{"name", "client"}, {"containerPort", 2379}}}},
              {"livenessProbe", probe(10, 10, 60)},
              {"readinessProbe", probe(1, 5, 5)}};
    Json spec{{"hostname", name},
              {"subdomain", cluster_.name()},
              {"restartPolicy", "Never"},
              {"automountServiceAccountToken", false},
              {"initContainers", Json::array({check_dns})}};
    const auto mount = [&](const char* volume, const char* path, const char* kind, const Json& source) {
      spec["volumes"].push_back({{"name", volume}, {kind, source}});
      etcd["volumeMounts"].push_back({{"name", volume}, {"mountPath", path}});
    };
    mount("etcd-data", "/var/etcd", layout_.pvcs ? "persistentVolumeClaim" : "emptyDir",
          layout_.pvcs ? Json{{"claimName", name}} : Json::object());
    if (layout_.tls) {
      mount("member-peer-tls", "/etc/etcdtls/member/peer-tls", "secret", {{"secretName", "peer"}});
      mount("member-server-tls", "/etc/etcdtls/member/server-tls", "secret", {{"secretName", "server"}});
      mount("etcd-client-tls", kOperatorTls, "secret", {{"secretName", "etcd-client"}});
    }
    spec["containers"] = Json::array({etcd});
    Json meta = metadata(name);
    meta["labels"]["etcd_node"] = name;
    meta["annotations"]["etcd.version"] = layout_.version;
    create(kube::kPods, meta, spec);
  }

  void wait_for_addresses() const {
    eventually("the legacy operator's pods have addresses in DNS", [&] {
      std::size_t listed = 0;
      for (const Object& slice : ns_.list(kEndpointSlices, "kubernetes.io/service-name=" + cluster_.name()))
        listed += slice.items("endpoints").size();
      return listed == names_.size();
    });
  }

  void start(const std::string& name) const {
    if (name != names_.front()) add_voter(cluster_, names_.front(), peer_url(name));
    const Json check_dns{{"name", "check-dns"}, {"image", "busybox:1.28.0-glibc"}};
    patch(kube::kPods, name, {{"spec", {{"initContainers", Json::array({check_dns})}}}});
    eventually(name + " serves", [&] {
      const Object pod = ns_.get(kube::kPods, name);
      require(pod["status.phase"] == "Running", "it is " + pod["status.phase"]);
      return must(etcd::Pool().client(cluster_.target(pod), 1s).status()).leader != 0;
    });
  }

  void write_status() const {
    const std::string now = format_time(wall_time());
    const Json available{{"type", "Available"},
                         {"status", "True"},
                         {"reason", "Cluster available"},
                         {"lastUpdateTime", now},
                         {"lastTransitionTime", now}};
    const Json status{{"phase", "Running"},
                      {"size", layout_.size},
                      {"serviceName", cluster_.name() + "-client"},
                      {"clientPort", 2379},
                      {"members", {{"ready", names_}}},
                      {"currentVersion", layout_.version},
                      {"targetVersion", ""},
                      {"conditions", Json::array({available})}};
    must(kubernetes().patch_status(kClusters, ns_.name(), cluster_.name(), {{"status", status}}));
  }

  const Cluster& cluster_;
  const Namespace& ns_;
  const LegacyLayout& layout_;
  std::string scheme_;
  Names names_;
};

}  // namespace

void build_as_legacy(const Cluster& cluster, const LegacyLayout& layout) {
  step("Lay out " + cluster.name() + " as the legacy operator does");
  Builder(cluster, layout).build();
}

void add_orphan_voter(const Cluster& cluster) {
  add_voter(cluster, cluster.leader().name(), "http://" + cluster.name() + "-ghost." + domain_of(cluster) + ":2380");
}

void end_etcd_in(const Cluster& cluster, const Object& pod) {
  step("End the etcd in " + pod.name());
  // The command may die with the container, so only the pod can tell.
  std::ignore = cluster.ns().try_kubectl("exec " + pod.name() + " --container etcd -- kill 1");
  eventually(pod.name() + " has ended", [&] {
    const Object now = cluster.ns().get(kube::kPods, pod.name());
    return now.uid() != pod.uid() || now["status.phase"] != "Running";
  });
}

}  // namespace etcdop::e2e
