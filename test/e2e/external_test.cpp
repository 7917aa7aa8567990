#include "e2e/harness/external.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"
#include "kube/client.h"

namespace etcdop::e2e {
namespace {

using testing::ContainsRegex;
using External = OperatorTest;

// An etcd outside Kubernetes, as a systemd unit would run it. It demands a client certificate.
class HostEtcd {
 public:
  // With `prepare`, a command that fills its data directory and is given the flags that name the member.
  HostEtcd(const Authority& authority, int port, const std::string& prepare = "true")
      : target_{.address = sandbox_setting("SANDBOX_ADDRESS"), .port = port} {
    const Leaf leaf = authority.issue({target_.address});
    target_.tls = {authority.certificate(), leaf.certificate, leaf.key};
    const std::string peer = "http://127.0.0.1:" + std::to_string(port + 1);
    const std::string member = " --name host --data-dir " + folder_ / "data" + " --initial-cluster host=" + peer +
                               " --initial-advertise-peer-urls " + peer;
    run(prepare + member);
    process_.emplace("exec etcd" + member + " --listen-peer-urls " + peer + " --listen-client-urls " + url() +
                     " --advertise-client-urls " + url() + " --client-cert-auth --trusted-ca-file " +
                     folder_.write("ca", authority.certificate()) + " --cert-file " +
                     folder_.write("crt", leaf.certificate) + " --key-file " + folder_.write("key", leaf.key));
    eventually(url() + " serves", [&] { return must(client().health()), true; });
  }

  [[nodiscard]] std::string url() const { return "https://" + host_and_port(target_.address, target_.port); }
  [[nodiscard]] etcd::Client client(etcd::Login login = {"root", "sesame"}) const {
    etcd::Target target = target_;
    target.login = std::move(login);
    return etcd::Pool().client(std::move(target), 10s);
  }

 private:
  Folder folder_;
  etcd::Target target_;
  std::optional<Process> process_;
};

const etcd::Login kAlice{"alice", "wonderland"};

void turn_auth_on(const etcd::Client& client) {
  for (const etcd::Login& login : {etcd::Login{"root", "sesame"}, kAlice}) {
    must(client.add_user(login));
    must(client.add_role(login.user));
    must(client.grant_role(login.user, login.user));
  }
  must(client.grant_permission("alice", etcd::KeyRange::prefix("alice/"), etcd::Permission::ReadWrite));
  must(client.enable_auth());
}

TEST_F(External, IsWatchedBackedUpAndMovedIn) {
  const Authority authority;
  const HostEtcd old(authority, 23790);
  const HostEtcd stranger(authority, 23792);
  const StoreServer minio = start_store();
  grant_access(ns, minio);
  turn_auth_on(old.client());
  must(old.client(kAlice).put("alice/diary", "dear"));
  const std::string key(32, 'k');
  put_secret(ns, "key", {{"key", key}});

  step("Its objects arrive in the worst order, with mistakes");
  const std::string access =
      ", clientTLSSecret: client, caConfigMap: {name: ca}, auth: {rootSecret: root}, maintenance: {}";
  const std::string source = ", externalEtcd: {name: shop}, createBucket: true, encryptionSecret: key";
  apply_backup(ns, "stream",
               storage(minio, "safe/stream") + source + ", backupPolicy: {continuous: true, schedule: '0 3 * * *'}");
  wait_for_refusal(ns, kBackups, "stream", "waiting for ExternalEtcd shop to exist");
  apply_external(ns, "shop", "endpoints: ['" + old.url() + "', '" + stranger.url() + "']" + access);
  wait_for_external(ns, "shop", "Available", "False/NoCredentials", "Secret client");
  const Leaf leaf = authority.issue({});
  put_secret(ns, "client", {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}});
  put_secret(ns, "root", {{"password", "sesame"}});
  ns.kubectl("create configmap ca --from-file ca.crt=/dev/stdin", authority.certificate());
  wait_for_external(ns, "shop", "Valid", "False/DifferentClusters", stranger.url());
  wait_for_refusal(ns, kBackups, "stream", "more than one etcd cluster");
  put_secret(ns, "root", {{"password", "wrong"}});
  apply_external(ns, "shop", "endpoints: ['" + old.url() + "']" + access);
  EXPECT_EQ(wait_for_external(ns, "shop", "Degraded", "True/LoginRefused").condition("Available")["status"], "True");
  put_secret(ns, "root", {{"password", "sesame\n"}});

  const Object shop = wait_for_external(ns, "shop", "Degraded", "False");
  EXPECT_EQ(shop["status.clusterID"], to_hex(must(old.client().status()).cluster_id));
  EXPECT_EQ(shop["status.leader"], "host");
  EXPECT_EQ(shop["status.memberDetails.0.dbSize"], "1Mi");
  EXPECT_EQ(shop["status.memberDetails.0.quota"], "2Gi");
  EXPECT_THAT(must(kube::http_get(ns.leading_operator()["status.podIP"], 8080, "/metrics", 10s)),
              ContainsRegex("etcd_operator_member_db_size_bytes[^ ]*kind=\"ExternalEtcd\"[^ ]* [1-9]"));
  wait_for_success(ns, kBackups, "stream");

  step("The cut-over of the manual: stop the writers, back up, restore, and compare");
  const Cluster moved(ns, "shop", {"shop-client-tls", "root"});
  Writer writer(moved, {.route = [&] { return old.client().target(); }});
  writer.stop();
  const etcd::Page before = must(old.client().range(etcd::KeyRange::all()));
  apply_backup(ns, "final", storage(minio, "safe/final") + source);
  EXPECT_EQ(wait_for_success(ns, kBackups, "final")["status.etcdRevision"], std::to_string(before.revision));
  apply_restore(
      ns, "move-in",
      "backup: {name: final}, etcdCluster: {name: shop, size: 1, TLS: {auto: {}}, auth: {rootSecret: root}, version: " +
          tested_version() + "}");
  wait_for_success(ns, kRestores, "move-in");
  moved.wait_until_settled();
  writer.verify();
  EXPECT_EQ(must(moved.client(moved.leader()).range(etcd::KeyRange::all())).items, before.items);
  etcd::Target as_alice = moved.target(moved.leader());
  as_alice.login = kAlice;
  EXPECT_EQ(must(etcd::Pool().client(as_alice).range({"alice/diary"})).items.at(0).value, "dear");
  EXPECT_TRUE(failed_with(etcd::Pool().client(as_alice).put("elsewhere", "x"), Code::Forbidden));
  EXPECT_EQ(ns.get(kExternalEtcds, "shop")["metadata.resourceVersion"], shop["metadata.resourceVersion"]);

  step("The kubeadm runbook: with only the store and the key, the continuous backup becomes a data directory");
  const Folder outside;
  const Folder credentials;
  for (const auto& [name, value] : minio.config("").secret) credentials.write(name, value);
  const std::string snapshot = outside / "snapshot.db";
  run("build/bin/etcd-operator export s3://safe/stream -o " + snapshot + " --encryption-key " +
      outside.write("key", key) + " --secret " + credentials / "" + " --endpoint " + minio.config("").endpoint);
  const HostEtcd reborn(authority, 23794,
                        "etcdutl snapshot restore " + snapshot + " --bump-revision 1000000000 --mark-compacted");
  EXPECT_EQ(must(reborn.client().range(etcd::KeyRange::all())).items, before.items);
}

}  // namespace
}  // namespace etcdop::e2e
