// The chart's PodMonitors, alerts and dashboard, on a real Prometheus.

#include <gmock/gmock.h>

#include <format>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"

namespace etcdop::e2e {
namespace {

using Monitoring = NamespaceTest;

class Prometheus {
 public:
  explicit Prometheus(const std::string& manifests) {
    run("test/e2e/prometheus-config " + folder_.path().string(), manifests);
    // Nothing else on the sandbox's network listens on this port.
    process_.emplace(std::format("cd {}; exec prometheus --config.file prometheus.yaml --web.listen-address {}",
                                 folder_.path().string(), kAddress));
  }

  // Samples that are not numbers are left out.
  [[nodiscard]] std::vector<Object> query(const std::string& expression) const {
    const Outcome answer = attempt(
        std::format("curl --silent --show-error --fail-with-body --data-urlencode query@- http://{}/api/v1/query",
                    kAddress),
        expression);
    require(answer.ok, answer.out + answer.errors + process_->errors());
    std::vector<Object> samples = Object::parse(answer.out).items("data.result");
    std::erase_if(samples, [](const Object& sample) { return sample["value.1"] == "NaN"; });
    return samples;
  }

  // Each as "alert cluster". Those about speed are left out, since this machine is busy.
  [[nodiscard]] Names alerts(const std::string& state) const {
    Names found;
    for (const Object& alert :
         query("ALERTS{alertname!~'EtcdSlow.*|EtcdLeaderChanges|EtcdFailedProposals', alertstate=~'" + state + "'}"))
      found.push_back(alert["metric.alertname"] + " " + alert["metric.cluster"]);
    return found;
  }

 private:
  static constexpr std::string_view kAddress = "127.0.0.1:9090";
  TemporaryFolder folder_;
  std::optional<Process> process_;
};

// With Grafana's variables at their defaults.
Names dashboard_queries(const std::string& manifests) {
  return split(run(R"sh(yq 'select(.kind == "ConfigMap") | .data[]' | jq -r '.panels[].targets[].expr
                      | gsub("[$](namespace|cluster)"; ".*") | gsub("[$]__rate_interval"; "1m")')sh",
                   manifests),
               '\n');
}

TEST_F(Monitoring, PrometheusFillsTheDashboardAndSeesAMajorityDie) {
  install_definitions();
  ns.install_operator("--set 'extraArgs={--backup-store-dir=/tmp}'");
  const Cluster secure(ns, "secure", {"secure-client-tls"});
  secure.apply("{size: 1, TLS: {auto: {}}, metrics: {enabled: false}}");
  Cluster(ns, "portless").apply("{size: 1, metrics: {enabled: false}}");
  const Cluster plain = create("plain", "{size: 3, pod: {" + kPvc + "}}");
  secure.wait_until_settled();
  apply_backup(ns, "always",
               "etcdCluster: {name: secure}, backupPolicy: {continuous: true, backupIntervalInSecond: 3600}");
  const Writer writer(plain);

  const std::string manifests = run("helm template etcd-operator deploy/helm/etcd-operator --namespace " + ns.name() +
                                    " --set monitoring.enabled=true"
                                    " --set 'monitoring.tlsClusters[0].name=secure'");
  const Prometheus prometheus(manifests);
  eventually("the operator and five members are scraped", [&] { return prometheus.query("up == 1").size() == 6; });
  EXPECT_THAT(prometheus.query("up == 0"), testing::IsEmpty());
  const Names queries = dashboard_queries(manifests);
  ASSERT_GE(queries.size(), 10);
  for (const std::string& query : queries)
    eventually("there is data for " + query, [&] { return !prometheus.query(query).empty(); });
  // The rules that nothing here sets off must still be about metrics that exist.
  for (const std::string& name : split(run("grep -oE 'etcd_[a-z_]+' deploy/monitoring/alerts.yaml | sort -u"), '\n'))
    eventually(name + " is scraped", [&] { return !prometheus.query(name).empty(); });
  eventually("nothing is amiss", [&] { return prometheus.alerts(".*").empty(); });

  step("Kill two of three members, and keep them from coming back");
  ns.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: 0}}}");
  eventually("the quota holds", [&] { return !ns.get({"v1", "resourcequotas"}, "full")["status.used"].empty(); });
  const Names pods = names_of(plain.pods());
  ns.kubectl("delete pod --now " + pods[0] + " " + pods[1]);
  eventually("the alert fires", [&] { return prometheus.alerts("firing") == Names{"EtcdQuorumLost plain"}; });

  ns.kubectl("delete resourcequota full");
  plain.wait_until_settled();
  eventually("the alert ends", [&] { return prometheus.alerts("firing").empty(); });
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
