// Runs every file in examples/. MinIO stands in for S3. The one for cert-manager is among the tests of Interop.

#include <gmock/gmock.h>

#include <format>
#include <random>
#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/laptop.h"
#include "e2e/harness/workload.h"
#include "e2e/users.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

constexpr char kBaseExample[] = "examples/cluster.yaml";
constexpr char kProductionExample[] = "examples/production.yaml";
constexpr std::size_t kFilesAtOnce = 2;

using Objects = std::vector<Object>;

Objects of_kind(Objects objects, const std::string& kind) {
  std::erase_if(objects, [&](const Object& object) { return object["kind"] != kind; });
  return objects;
}

class Examples : public NamespaceTest {
 protected:
  void SetUp() override {
    install_definitions();
    run("mkdir " + home_ / ".aws");
    home_.write(".aws/credentials", minio_.config("").secret.at("credentials"));
  }

  // Runs the commands in the file's comments, and returns its objects.
  [[nodiscard]] Objects prepare(const std::string& file) const {
    step("Preparing " + file);
    run(std::format(R"(cd {0}; export HOME={0}
                       kubectl() {{ command kubectl --namespace {1} "$@"; }}
                       {2})",
                    home_ / "", ns.name(), run("sed -n 's/^#   //p' " + file)));
    Objects objects;
    for (const std::string& line : split(run("yq --output-format json --indent 0 " + file), '\n'))
      objects.push_back(with_store(Object::parse(line)));
    return objects;
  }

  // Applies the objects, and sees each do its job.
  void run_all(const Objects& objects) const {
    for (const Object& object : objects)
      if (object["kind"] != "EtcdRestore") ns.apply(object[""]);
    for (const Object& object : of_kind(objects, "EtcdCluster")) {
      cluster_of(object).wait_until_settled();
    }
    for (const Object& object : of_kind(objects, "EtcdUser")) wait_for_user(ns, object.name());
    for (const Object& object : of_kind(objects, "ExternalEtcd"))
      ns.kubectl("wait --for condition=Available --timeout 3m externaletcd/" + object.name());
    for (const Object& object : of_kind(objects, "EtcdBackup")) wait_for_success(ns, kBackups, object.name());
    for (const Object& object : of_kind(objects, "EtcdRestore")) {
      ns.apply(object[""]);
      wait_for_success(ns, kRestores, object.name());
    }
    for (const Object& object : of_kind(objects, "EtcdCluster"))
      lose_all_pods(cluster_of(object), object["spec.recovery.backup"]);
  }

  void remove_all(const Objects& objects) const {
    std::string names;
    for (const Object& object : objects)
      if (object["apiVersion"] == kClusters.api_version) names += " " + object["kind"] + "/" + object.name();
    ns.kubectl("delete" + names);
  }

  void lose_all_pods(const Cluster& cluster, const std::string& backup) const {
    Writer writer(cluster);
    writer.stop();
    if (!backup.empty()) wait_until_backed_up(ns, backup, cluster.revision());
    cluster.wait_for("Durable", "True");
    cluster.lose_pods(names_of(cluster.pods()));
    cluster.wait_until_settled();
    writer.verify();
  }

  [[nodiscard]] Object with_store(const Object& object) const {
    if (object["spec.s3"].empty()) return object;
    Json json = object.json();
    json["spec"]["s3"]["endpoint"] = minio_.config("").endpoint;
    if (object["kind"] == "EtcdBackup") json["spec"]["createBucket"] = true;
    return Object(std::move(json));
  }

  [[nodiscard]] Cluster cluster_of(const Object& object) const {
    const std::string secret = object["spec.TLS"].empty() ? "" : object.name() + "-client-tls";
    return {ns, object.name(), {secret, object["spec.auth.rootSecret"]}};
  }

 private:
  Folder home_;
  StoreServer minio_ = start_store();
};

TEST_F(Examples, EachDoesItsJob) {
  ns.install_operator(kDefaultStorage + " --set 'extraArgs={--backup-store-dir=/tmp}'");
  std::vector<Objects> with_a_cluster;
  Objects about_the_base;
  for (const std::string& file : split(run("ls examples/*.yaml"), '\n')) {
    if (file == kBaseExample || file == kProductionExample || file == "examples/cert-manager.yaml") continue;
    Objects objects = prepare(file);
    if (of_kind(objects, "EtcdCluster").empty())
      about_the_base.append_range(objects);
    else
      with_a_cluster.push_back(std::move(objects));
  }
  ASSERT_FALSE(with_a_cluster.empty() || about_the_base.empty());

  const Objects base = prepare(kBaseExample);
  run_all(base);
  Writer writer(Cluster(ns, base.at(0).name()));
  writer.stop();
  run_all(about_the_base);
  Cluster(ns, base.at(0).name()).wait_until_settled();
  writer.verify();
  remove_all(about_the_base);
  remove_all(base);

  for (const auto files : with_a_cluster | std::views::chunk(kFilesAtOnce)) {
    const auto objects = files | std::views::join | std::ranges::to<Objects>();
    run_all(objects);
    remove_all(objects);
  }
}

// What Argo CD and Flux make of it.
std::string health_of(const Namespace& ns, const std::string& object) {
  return run("kubectl get --output json --namespace " + ns.name() + " " + object + " | test/lib/health " + ns.name());
}

void expect_report_keeps_secrets(const Cluster& cluster, const std::string& value) {
  const Namespace& ns = cluster.ns();
  const Laptop laptop(ns, 9);
  laptop.etcd("report production --to report.tar.gz");
  EXPECT_THAT(run(laptop.there("tar -tf report.tar.gz")),
              testing::AllOf(testing::HasSubstr("/operator.log"), testing::HasSubstr(cluster.leader().name() + ".log"),
                             testing::Not(testing::HasSubstr("not-read"))));
  const std::string content = run(laptop.there("tar -xOf report.tar.gz"));
  for (const char* kept : {"QuorumServing", "\"EtcdUser\"", "\"EtcdBackup\"", "AuthEnabled", "ready to serve"})
    EXPECT_TRUE(content.contains(kept)) << kept;
  EXPECT_FALSE(content.contains(value));
  for (const Object& secret : ns.list(kube::kSecrets)) {
    for (const char* key : {"password", "key", "tls.key", "client.key"}) {
      const std::string text = secret.secret(key);
      EXPECT_TRUE(text.empty() || (!content.contains(trim(text)) && !content.contains(pki::base64_encode(text))))
          << secret.name();
    }
  }
  EXPECT_THAT(laptop.refusal("report production --to report.tar.gz"), testing::HasSubstr("exists"));
}

TEST_F(Examples, TheAdminOfANamespaceInstallsTheChartAndRunsProduction) {
  run("kubectl apply --server-side --filename deploy/rbac");
  ns.kubectl("create rolebinding ada --clusterrole admin --user ada");
  eventually("admin includes our kinds", [&] {
    return ns.try_kubectl("auth can-i --as ada patch etcdusers --subresource status").ok &&
           ns.try_kubectl("auth can-i --as ada delete etcdusers").ok &&
           ns.try_kubectl("auth can-i --as ada get etcdusers").ok;
  });
  ns.install_operator(kDefaultStorage + " --kube-as-user ada");

  Objects objects = prepare(kProductionExample);
  std::ranges::shuffle(objects, std::mt19937_64(chosen_seed()));
  std::string manifests;
  for (const Object& object : objects) manifests += object[""] + "\n";
  ns.kubectl("apply --as ada --filename -", manifests);
  const Cluster cluster = cluster_of(of_kind(objects, "EtcdCluster").at(0));
  cluster.wait_until_settled();
  wait_for_user(ns, "shop");
  const std::string value = pki::hex_encode(pki::random_bytes(8));
  wait_until_backed_up(ns, "production", must(client_of(ns, "shop-etcd").put("/shop/key", value)));
  for (const char* object : {"etcdcluster/production", "etcdbackup/production", "etcduser/shop"})
    eventually(std::string(object) + " is green", [&] { return health_of(ns, object) == "Healthy Current"; });
  for (const Object& event : ns.list(kube::kEvents))
    EXPECT_TRUE(event["type"] == "Normal" || event["involvedObject.apiVersion"] != kClusters.api_version)
        << event["message"];

  const Names processes = cluster.processes();
  EXPECT_THAT(split(ns.kubectl("apply --as ada --filename -", manifests), '\n'),
              testing::AllOf(testing::SizeIs(3), testing::Each(testing::EndsWith(" unchanged"))));
  expect_report_keeps_secrets(cluster, value);
  EXPECT_EQ(cluster.processes(), processes);

  lose_all_pods(cluster, "production");
  EXPECT_EQ(must(client_of(ns, "shop-etcd").range({"/shop/key"})).items.at(0).value, value);

  step("It is not green on an edit that the operator has not seen, or refuses");
  ns.stop_operator();
  cluster.patch("{pod: {overrides: {hostNetwork: true}}}");
  EXPECT_EQ(health_of(ns, "etcdcluster/production"), "Progressing InProgress");
  ns.start_operator();
  cluster.wait_for("Valid", "False", "spec.pod.overrides.hostNetwork");
  EXPECT_EQ(health_of(ns, "etcdcluster/production"), "Degraded Failed");
}

}  // namespace
}  // namespace etcdop::e2e
