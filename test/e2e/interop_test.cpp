// Other people's programs against ours. `./dev test interop` installs them.

#include <gmock/gmock.h>

#include <format>

#include "e2e/backed_up.h"
#include "e2e/guest_api_server.h"
#include "e2e/harness/manual.h"
#include "e2e/harness/writer.h"
#include "e2e/users.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using Interop = BackedUpTest;

std::string interop_folder() { return sandbox_setting("ETCD_OPERATOR_TOOLCHAIN") + "/../interop"; }

// Keeps a folder as a kubelet keeps a mounted Secret.
class MountedSecret {
 public:
  MountedSecret(const Namespace& ns, std::string name) : ns_(ns), name_(std::move(name)) {
    refresh();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (pause_for(1s, stop)) refresh();
    });
  }
  [[nodiscard]] std::string path() const { return folder_ / "current"; }

 private:
  void refresh() {
    const Object secret = ns_.get(kube::kSecrets, name_);
    const std::string version = secret["metadata.resourceVersion"];
    if (!std::filesystem::create_directory(folder_ / version)) return;
    for (const char* key : {"ca.crt", "tls.crt", "tls.key"}) folder_.write(version + "/" + key, secret.secret(key));
    std::filesystem::create_symlink(version, folder_ / "next");
    std::filesystem::rename(folder_ / "next", path());
  }

  const Namespace& ns_;
  const std::string name_;
  const Folder folder_;
  std::jthread thread_;
};

// A block of code under a heading of the recipes, for this namespace.
std::string recipe(const Namespace& ns, const std::string& heading, int block, const std::string& mount = "") {
  return ManualPage("docs/recipes.md", {{".etcd.svc", "." + ns.name() + ".svc"}, {"/etc/etcd", mount}})
      .text(heading, block);
}

// One node of Patroni with its PostgreSQL, on loopback.
class Patroni {
 public:
  Patroni(const std::string& etcd_settings, const std::string& password) {
    folder_.write("patroni.yaml", etcd_settings + std::format(R"(
scope: test
name: first
restapi: {{listen: "127.0.0.1:18008", connect_address: "{0}:18008"}}
bootstrap: {{dcs: {{loop_wait: 2}}}}
postgresql:
  listen: 127.0.0.1:15432
  connect_address: "{0}:15432"
  data_dir: {1}
  bin_dir: {2}/postgresql/bin
  pgpass: {3}
  parameters: {{unix_socket_directories: ""}}
  authentication: {{superuser: {{username: postgres}}, replication: {{username: replicator, password: unused}}}}
)",
                                                              sandbox_setting("SANDBOX_ADDRESS"), folder_ / "data",
                                                              interop_folder(), folder_ / "pgpass"));
    // PostgreSQL refuses to run as root, and must end with Patroni.
    process_.emplace("PATRONI_ETCD3_PROTOCOL=https PATRONI_ETCD3_USERNAME=patroni PATRONI_ETCD3_PASSWORD=" + password +
                     " exec unshare --map-user 1000 --pid --mount-proc --fork --kill-child patroni " +
                     folder_ / "patroni.yaml");
  }

  // It leads, has written a new setting to etcd and read it back, and its PostgreSQL takes a write.
  void expect_working() {
    const std::string setting = std::to_string(++writes_);
    const std::string curl = "curl --silent --show-error --fail --max-time 20 http://127.0.0.1:18008";
    eventually("Patroni leads and stores setting " + setting, [&] {
      const Outcome answer =
          attempt(curl + "/primary && " + curl + R"(/config --request PATCH --data '{"note": )" + setting + "}'");
      require(answer.ok, answer.errors + process_->errors());
      return Object::parse(run(curl + "/config"))["note"] == setting;
    });
    EXPECT_EQ(run(interop_folder() + "/postgresql/bin/psql -h 127.0.0.1 -p 15432 -U postgres -Atq -c " +
                  shell_word("create table if not exists t (n int); insert into t values (1); select count(*) from t")),
              setting);
  }
  [[nodiscard]] std::string log() const { return process_->errors(); }

 private:
  const Folder folder_;
  std::optional<Process> process_;
  int writes_ = 0;
};

TEST_F(Interop, KubeApiServerAndPatroniWorkThroughARolloutARestoreAndANewCa) {
  put_secret(ns, "root", {{"password", "sesame"}});
  const Cluster cluster = create(
      "production", "{size: 3, TLS: {auto: {caRotation: Manual}}, auth: {rootSecret: root}, pod: {" + kPvc + "}}",
      {"production-client-tls", "root"});
  for (const char* program : {"kube-apiserver", "Patroni", "APISIX"}) ns.apply(recipe(ns, program, 1));
  EXPECT_THAT(wait_for_user(ns, "apiserver"), HasSubstr("--etcd-compaction-interval=0"));
  wait_for_user(ns, "patroni");
  wait_for_user(ns, "apisix");
  const MountedSecret for_guest(ns, "apiserver-etcd");
  const MountedSecret for_patroni(ns, "patroni-etcd");
  GuestApiServer guest(join(split(recipe(ns, "kube-apiserver", 2, for_guest.path()), '\n'), " "));
  Patroni patroni(recipe(ns, "Patroni", 2, for_patroni.path()),
                  ns.get(kube::kSecrets, "patroni-etcd").secret("password"));
  const auto expect_working = [&] {
    cluster.wait_until_settled();
    guest.expect_working();
    patroni.expect_working();
  };
  expect_working();

  cluster.patch("{pod: {labels: {rolled: once}}}");
  expect_working();
  EXPECT_THAT(patroni.log(), testing::Not(HasSubstr("demot")));
  EXPECT_THAT(guest.log(), testing::Not(HasSubstr("permission denied")));

  apply_backup(ns, "once", "etcdCluster: {name: production}, createBucket: true, " + storage(minio, "vault/db"));
  wait_for_success(ns, kBackups, "once");
  const std::string late = "/api/v1/namespaces/default/configmaps";
  EXPECT_THAT(
      guest.request(late, R"(--header 'Content-Type: application/json' --data '{"metadata": {"name": "late"}}')"),
      HasSubstr("uid"));
  apply_restore(ns, "back", "etcdCluster: {name: production}, backup: {name: once}");
  wait_for_success(ns, kRestores, "back");
  expect_working();
  eventually("the API server's cache is restored too",
             [&] { return guest.request(late + "/late?resourceVersion=0").contains("NotFound"); });

  const auto trusted = [&] { return fingerprints(must(read_file(for_guest.path() + "/ca.crt"))); };
  const std::string first_ca = trusted().at(0);
  cluster.patch("{TLS: {auto: {validity: 5m, caValidity: 5m}}}");
  eventually("the application has both CAs", [&] { return trusted().size() == 2; }, 5min);
  const std::string question = cluster.wait_for("RotatingCA", "True/AwaitingApproval")["message"];
  guest.restart();
  consent_to(question);
  eventually("the first CA is dropped", [&] { return !std::ranges::contains(trusted(), first_ca); });
  cluster.patch("{TLS: {auto: {validity: null, caValidity: null}}}");
  expect_working();
}

TEST_F(Interop, CertManagerIssuesAndRenewsWithNoFailedWrite) {
  run("kubectl apply --server-side --filename " + interop_folder() +
      "/crds && kubectl wait --for condition=Established --filename " + interop_folder() + "/crds");
  ns.install_operator(kDefaultStorage);  // which now sees that kind
  ns.kubectl("apply --filename examples/cert-manager.yaml");
  const Cluster cluster(ns, "certified", {"certified-cm-client"});
  cluster.wait_for("CertificatesValid", "False/NotIssued", "has not taken up");
  const Process cert_manager("exec cert-manager \"$KUBECONFIG\" " + ns.name());
  cluster.wait_until_settled();
  (void)cluster.client();
  const Writer writer(cluster, {.timeout = 30s});
  const Names processes = cluster.processes();
  EXPECT_EQ(open_ports(cluster), "");

  const auto renew_before = [&] { return ns.get(kube::kCertificates, "certified-cm-client")["spec.renewBefore"]; };
  ns.kubectl(R"(patch certificate certified-cm-client --type merge --patch '{"spec": {"renewBefore": "30m"}}')");
  eventually("an edit by hand is undone", [&] { return renew_before().empty(); });

  step("Renew all three, as cmctl does");
  const Names names{"certified-cm-server", "certified-cm-operator", "certified-cm-client"};
  for (const std::string& name : names) {
    const std::string old = ns.get(kube::kSecrets, name).secret("tls.key");
    ns.kubectl(
        "patch certificate " + name + " --subresource status --type json --patch " +
        shell_word(
            R"([{"op": "add", "path": "/status/conditions/-", "value": {"type": "Issuing", "status": "True", "reason": "ManuallyTriggered", "message": ""}}])"));
    eventually(name + " is renewed", [&] { return ns.get(kube::kSecrets, name).secret("tls.key") != old; });
  }
  const auto wait_until_served = [&] {
    eventually("each member shows the new certificate", [&] {
      const std::string wanted = fingerprints(ns.get(kube::kSecrets, names[0]).secret("tls.crt")).at(0);
      return std::ranges::all_of(cluster.pods(),
                                 [&](const Object& pod) { return certificate_served(pod, 2379) == wanted; });
    });
    cluster.wait_until_settled();
    writer.verify();
  };
  wait_until_served();

  step("A further name is asked for");
  cluster.patch("{TLS: {certManager: {extraSANs: [etcd.example.com, 10.9.8.7], validity: 2d}}}");
  eventually("the certificate has it", [&] {
    return run("openssl x509 -noout -text", ns.get(kube::kSecrets, names[0]).secret("tls.crt"))
        .contains("IP Address:10.9.8.7");
  });
  wait_until_served();
  EXPECT_EQ(cluster.object().condition("CertificatesExpiring")["status"], "False");
  EXPECT_EQ(writer.last_error(), "");
  EXPECT_EQ(cluster.processes(), processes);

  step("Its users get a certificate too");
  put_secret(ns, "root", {{"password", "sesame"}});
  cluster.patch("{auth: {rootSecret: root}}");
  apply_user(ns, "app", "etcdCluster: {name: certified}, permissions: [{prefix: /app/, access: ReadWrite}]");
  wait_for_user(ns, "app");
  must(client_of(ns, "app-etcd").put("/app/key", "value"));
  EXPECT_EQ(value_of({ns, "certified", {names[2], "root"}}, "/app/key"), "value");
}

TEST_F(Interop, BackupsGoToAGcsEmulatorAndComeBack) {
  const std::string address = host_and_port(sandbox_setting("SANDBOX_ADDRESS"), 14443);
  const Process gcs(
      std::format("exec fake-gcs-server -scheme http -backend memory -host {} -port 14443 -external-url http://{}",
                  sandbox_setting("SANDBOX_ADDRESS"), address));
  put_secret(ns, "gcp", {{"access-token", "unchecked"}, {"project", "test"}});
  const Cluster cluster = create("db", "{size: 1, pod: {" + kPvc + "}}");
  for (int index = 0; index < 20; ++index)
    must(cluster.client().put(std::to_string(index), pki::random_bytes(1 << 20)));
  const std::string last = value_of(cluster, "19");
  apply_backup(
      ns, "log",
      "etcdCluster: {name: db}, createBucket: true, backupPolicy: {continuous: true, verify: true}, storageType: GCS, "
      "gcs: {path: vault/db, gcpSecret: gcp, endpoint: 'http://" +
          address + "'}");
  wait_until_backed_up(ns, "log", cluster.revision());
  wait_until_restorable("log");
  const std::int64_t wanted = write_key(cluster, "wanted");
  wait_until_backed_up(ns, "log", write_key(cluster, "a mistake"));
  apply_restore(ns, "back", std::format("etcdCluster: {{name: db}}, backup: {{name: log}}, toRevision: {}", wanted));
  wait_for_success(ns, kRestores, "back");
  EXPECT_EQ(value_of(cluster, "key"), "wanted");
  EXPECT_TRUE(value_of(cluster, "19") == last);
}

}  // namespace
}  // namespace etcdop::e2e
