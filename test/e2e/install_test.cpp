// Ways to install the operator: from the packages in dist/, through a mirror, and beside another operator.

#include <gmock/gmock.h>

#include <format>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

class Install : public NamespaceTest {
 protected:
  void SetUp() override { install_definitions(); }

  void helm(const std::string& arguments) const {
    step("$ helm " + arguments);
    run("helm --namespace " + ns.name() + " " + arguments);
  }
};

// The .deb, installed under a root of its own.
class InstalledPackage {
 public:
  InstalledPackage() {
    run(std::format(R"(mkdir -p {0}/var/lib/dpkg {0}/backups; cp dist/kubectl-etcd $(command -v kubectl) {0})",
                    root()));
    dpkg("--install dist/etcd-operator_*.deb");
  }

  [[nodiscard]] std::string root() const { return folder_.path(); }

  // The root has no libc6, which the programs take from the machine.
  void dpkg(const std::string& arguments) const {
    run(std::format("dpkg --root {0} --log {0}/log --force-depends --force-script-chrootless {1}", root(), arguments));
  }

  // A command line that runs `command` where neither the checkout nor the toolchain exists.
  [[nodiscard]] std::string alone(const std::string& command) const {
    const std::string script = std::format(
        R"(mount -t tmpfs none "${{ETCD_OPERATOR_TOOLCHAIN%/*}}"; mount -t tmpfs none "$PWD"; cd {0}
           export PATH={0}/usr/bin:{0}:/usr/bin:/bin XDG_CACHE_HOME={0}/cache; {1})",
        root(), command);
    return "exec unshare --mount bash -ec " + shell_word(script);
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Install, TheClusterOutlivesTheChartAndIsTakenUpByTheDeb) {
  run("cd dist && sha256sum --check SHA256SUMS");
  helm("install etcd-operator dist/etcd-operator-*.tgz --wait");
  ns.apply(run("sed -n '/^```yaml$/,/^```$/{/```/!p}' README.md"));
  const Cluster cluster(ns, "example", {"example-client-tls"});
  cluster.wait_until_settled();
  const Writer writer(cluster);
  const Names members = cluster.processes();

  const std::string first = ns.leading_operator().uid();
  // Not applied, since other tests are using the CRDs.
  run("helm show crds dist/etcd-operator-*.tgz | kubectl apply --server-side --force-conflicts --dry-run=server "
      "--filename -");
  helm(
      "upgrade etcd-operator dist/etcd-operator-*.tgz --reset-then-reuse-values --set "
      "'imagePullSecrets[0].name=login'");
  eventually("a new operator leads", [&] { return ns.leading_operator().uid() != first; });
  cluster.patch("{service: {annotations: {seen: after-the-upgrade}}}");
  cluster.wait_until_settled();

  helm("uninstall etcd-operator");
  eventually("the operator is gone", [&] { return ns.operator_pods().empty(); });
  writer.verify();
  EXPECT_EQ(cluster.processes(), members);

  step("Run the plugin's image, with only a kubeconfig");
  run("sandbox load dist/kubectl-etcd.tar");
  ns.kubectl("create secret generic laptop --from-file config=/dev/stdin",
             run("kubectl config view --minify --flatten"));
  ns.apply(std::format(R"({{apiVersion: v1, kind: Pod, metadata: {{name: laptop}}, spec: {{restartPolicy: Never,
      automountServiceAccountToken: false, volumes: [{{name: work, secret: {{secretName: laptop}}}}],
      securityContext: {{runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}}},
      containers: [{{name: plugin, image: "kubectl-etcd:dev", args: [ctl, -n, {}, --, member, list],
        securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}},
        env: [{{name: KUBECONFIG, value: /work/config}}], volumeMounts: [{{name: work, mountPath: /work}}]}}]}}}})",
                       ns.name()));
  eventually("it has ended", [&] {
    const std::string phase = ns.get(kube::kPods, "laptop")["status.phase"];
    return phase == "Succeeded" || phase == "Failed";
  });
  EXPECT_THAT(ns.log("laptop"), HasSubstr(cluster.leader().name() + ", https://"));

  step("Run the operator from the .deb, with the service's own options");
  const InstalledPackage package;
  Process service(package.alone(std::format(
      R"(source etc/default/etcd-operator; exec etcd-operator $OPTIONS --kubeconfig "$KUBECONFIG" --namespace {} )"
      R"(--listen-addr 127.0.0.1:0 --cluster-domain "$SANDBOX_DOMAIN" --backup-store-dir "$PWD/backups")",
      ns.name())));
  eventually("it leads", [&] {
    require(service.errors().contains("became the leader"), service.errors());
    return true;
  });
  const Cluster second = create("second", "{size: 1}");
  Writer(second).verify();
  apply_backup(ns, "proved", "etcdCluster: {name: second}, backupPolicy: {verify: true}");
  EXPECT_EQ(wait_for_success(ns, kBackups, "proved").condition("Verified")["status"], "True");
  for (const std::string plugin : {"kubectl etcd", "./kubectl-etcd"}) {
    EXPECT_THAT(run(package.alone(plugin + " status second --namespace " + ns.name())),
                HasSubstr(second.leader().name()));
  }
  EXPECT_THAT(run(package.alone("zcat usr/share/man/man1/{etcd-operator,kubectl-etcd}.1.gz")),
              testing::AllOf(HasSubstr(R"(\-\-lock\-name)"), HasSubstr("defrag")));
  EXPECT_EQ(run(package.alone("source usr/share/bash-completion/completions/etcd-operator;"
                              "_etcd_operator etcd-operator --lock; echo ${COMPREPLY[*]}")),
            "--lock-name");
  EXPECT_THAT(run(package.alone("cat usr/share/doc/etcd-operator/copyright")),
              testing::ContainsRegex("\nlibgrpc +[0-9.]+ +Apache-2.0"));
  writer.verify();
  EXPECT_EQ(cluster.processes(), members);

  service.kill();
  package.dpkg("--purge etcd-operator");
  EXPECT_FALSE(std::filesystem::exists(package.root() + "/usr/lib/etcd-operator"));
}

TEST_F(Install, AWholeLifeUsesOnlyAMirrorWhichCanBeChanged) {
  // Nothing listens there, so a pull of an image that the nodes lack fails at once.
  const std::string mirror = "localhost:1/" + ns.name();
  const std::string pinned = "/coreos/etcd@sha256:" + std::string(64, '5');
  const auto copy_ours_to = [](const std::string& registry) {
    for (const char* image : {kOperatorImage, kInitImage}) run(std::format("sandbox tag {0} {1}/{0}", image, registry));
  };
  copy_ours_to(mirror);
  run("sandbox tag quay.io/coreos/etcd:v3.4.23 " + mirror + "/coreos/etcd:v3.4.23");
  run("sandbox tag quay.io/coreos/etcd:v3.5.16 " + mirror + pinned);
  ns.kubectl("create secret docker-registry login --docker-server localhost:1 --docker-username u --docker-password p");
  const auto install_from = [&](const std::string& registry) {
    ns.install_operator(std::format(
        R"(--set imageRegistry={} --set 'imagePullSecrets[0].name=login' --set 'etcdImageDigests.3\.5\.16={}')"
        " --set 'extraArgs={{--backup-store-dir=/tmp}}'",
        registry, pinned.substr(pinned.find('@') + 1)));
  };
  // Other tests need the images' own names on the nodes, so this one shows that no pod ever asks for them.
  const Process pods("exec kubectl get pods --watch --namespace " + ns.name() +
                     R"( --output jsonpath='{.spec.imagePullSecrets[*].name} {.spec..image}{"\n"}')");
  install_from(mirror);

  const Cluster cluster = create("far", "{size: 3, version: 3.4.23, pod: {" + kPvc + "}}");
  Writer before(cluster);
  before.stop();
  apply_backup(ns, "once", "etcdCluster: {name: far}");
  wait_for_success(ns, kBackups, "once");
  must(cluster.client(cluster.leader()).put("too-late", "x"));
  apply_restore(ns, "back", "etcdCluster: {name: far}, backup: {name: once}");
  wait_for_success(ns, kRestores, "back");
  cluster.patch("{version: 3.5.16}");
  cluster.wait_until_settled();
  before.verify();
  EXPECT_TRUE(must(cluster.client(cluster.leader()).range({"too-late"})).items.empty());

  step("Move to a mirror that lacks etcd, and then fill it");
  const Writer writer(cluster);
  const Names members = cluster.processes();
  const std::string next = mirror + "-next";
  copy_ours_to(next);
  install_from(next);
  cluster.wait_for("Progressing", "True", "cannot be pulled");
  EXPECT_EQ(cluster.processes(), members);
  run("sandbox tag quay.io/coreos/etcd:v3.5.16 " + next + pinned);
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_THAT(each(cluster.pods(), "spec.containers.0.image"),
              testing::Each(next + "/coreos/etcd:v3.5.16" + pinned.substr(pinned.find('@'))));
  EXPECT_THAT(each(cluster.pods(), "spec.initContainers.0.image"), testing::Each(next + "/" + kInitImage));
  EXPECT_THAT(split(trim(pods.out()), '\n'),
              testing::AllOf(testing::SizeIs(testing::Gt(9)),
                             testing::Each(testing::MatchesRegex("login( localhost:1/[^ ]+)+"))));
}

// Objects with an empty spec cost no pod, and show by their status alone that an operator has taken them up.
void apply_probes(const Namespace& ns, const std::string& name, const std::string& labels) {
  ns.apply(std::format("apiVersion: {0}\nkind: EtcdCluster\n{1}\n---\napiVersion: {0}\nkind: EtcdBackup\n{1}",
                       kClusters.api_version,
                       std::format("metadata: {{name: {}, labels: {{{}}}}}\nspec: {{}}", name, labels)));
}

int probes_taken(const Namespace& ns, const std::string& name) {
  return int(!ns.get(kClusters, name)["status"].empty()) + int(!ns.get(kBackups, name)["status"].empty());
}

TEST_F(Install, OperatorsShareAKubernetesByLabelsAndNamespaces) {
  const Namespace tenant("tenant");
  const std::string chart = " deploy/helm/etcd-operator --skip-crds ";
  helm("install a" + chart + "--set lockName=a,labelSelector.shard=a");
  helm("install b" + chart + "--set lockName=b,namespaceSelector.matchLabels.served-by=" + ns.name());
  apply_probes(ns, "mine", "shard: a");
  apply_probes(ns, "other", "shard: b");
  apply_probes(tenant, "early", "");
  eventually("a takes what has its label", [&] { return probes_taken(ns, "mine") == 2; });
  eventually("b leads too", [&] { return ns.get(kube::kLeases, "b") && ns.get(kube::kLeases, "b-backup-operator"); });
  throughout(2s, "the rest is left alone",
             [&] { return probes_taken(ns, "other") + probes_taken(tenant, "early") == 0; });

  run("kubectl label namespace " + tenant.name() + " served-by=" + ns.name());
  ns.kubectl("label --overwrite etcdcluster/other etcdbackup/other shard=a");
  eventually("new labels are followed", [&] { return probes_taken(ns, "other") + probes_taken(tenant, "early") == 4; });

  run("kubectl label namespace " + tenant.name() + " served-by-");
  const std::string pod = ns.list(kube::kPods, "app.kubernetes.io/instance=b").at(0).name();
  eventually("b lets go", [&] { return ns.log(pod).contains("no longer managing the cluster"); });
  apply_probes(tenant, "late", "");
  throughout(2s, "the namespace is left alone", [&] { return probes_taken(tenant, "late") == 0; });
  helm("uninstall a b");

  const Outcome refused = attempt("build/bin/etcd-operator --selector 'shard in a' --namespace " + ns.name());
  EXPECT_FALSE(refused.ok);
  EXPECT_THAT(refused.errors, HasSubstr("--selector"));
}

}  // namespace
}  // namespace etcdop::e2e
