// Runs every file in examples/. What one takes from the world is stood in for: MinIO for S3, openssl for cert-manager.

#include <gmock/gmock.h>

#include <format>
#include <ranges>

#include "base/json.h"
#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"

namespace etcdop::e2e {
namespace {

constexpr char kBaseExample[] = "examples/cluster.yaml";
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
    ns.install_operator(kDefaultStorage + " --set 'extraArgs={--backup-store-dir=/tmp}'");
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
    const std::string in_sandbox =
        std::format(R"(sed -e 's/\.default\.svc/.{}.svc/' -e "s/cluster\.local/$SANDBOX_DOMAIN/" {})", ns.name(), file);
    Objects objects;
    for (const std::string& line : split(run(in_sandbox + " | yq --output-format json --indent 0"), '\n'))
      objects.push_back(with_store(Object::parse(line)));
    return objects;
  }

  // Applies the objects, and sees each do its job.
  void run_all(const Objects& objects) const {
    for (const Object& object : objects) {
      if (object["kind"] == "Certificate") issue(object);
      if (!object["apiVersion"].starts_with("cert-manager.io/") && object["kind"] != "EtcdRestore")
        ns.apply(object[""]);
    }
    for (const Object& object : of_kind(objects, "EtcdCluster")) {
      cluster_of(object).wait_until_settled();
    }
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

 private:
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

  void issue(const Object& certificate) const {
    if (certificate["spec.isCA"] == "true") return;
    const Names hosts = certificate.texts("spec.dnsNames");
    const Leaf leaf = authority_.issue(hosts.empty() ? Names{certificate["spec.commonName"]} : hosts);
    put_secret(ns, certificate["spec.secretName"],
               {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}, {"ca.crt", authority_.certificate()}});
  }

  [[nodiscard]] Cluster cluster_of(const Object& object) const {
    const std::string secret =
        object["spec.TLS.auto"].empty() ? object["spec.TLS.static.operatorSecret"] : object.name() + "-client-tls";
    return {ns, object.name(), {secret, object["spec.auth.rootSecret"]}};
  }

  Folder home_;
  Authority authority_;
  StoreServer minio_ = start_store();
};

TEST_F(Examples, EachDoesItsJob) {
  std::vector<Objects> with_a_cluster;
  Objects about_the_base;
  for (const std::string& file : split(run("ls examples/*.yaml"), '\n')) {
    if (file == kBaseExample) continue;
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

}  // namespace
}  // namespace etcdop::e2e
