// EtcdUsers, and the ways for clients to log in.

#include "e2e/users.h"

#include <gmock/gmock.h>

#include "e2e/backed_up.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/writer.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using Users = BackedUpTest;

bool may_write(const etcd::Client& client, const std::string& key) {
  const auto written = client.put(key, "by the user");
  if (!failed_with(written, Code::Forbidden)) must(written);
  return written.has_value();
}

TEST_F(Users, HaveTheirOwnKeysThroughEditsAndARestoreUntilDeleted) {
  const std::string own = "etcdCluster: {name: db}, permissions: [{prefix: /shop/, access: ReadWrite}";
  apply_user(ns, "shop", own + ", {key: /motd, access: Read}]");
  EXPECT_THAT(wait_for_user(ns, "shop", "Waiting"), HasSubstr("does not exist"));
  put_secret(ns, "root", {{"password", "sesame"}});
  const Cluster cluster = create("db", "{size: 1, TLS: {auto: {}}, auth: {rootSecret: root}, pod: {" + kPvc + "}}",
                                 {"db-client-tls", "root"});
  wait_for_user(ns, "shop");
  must(cluster.client().put("/motd", "hello"));
  const etcd::Client first = client_of(ns, "shop-etcd");
  must(first.put("/shop/cart", "full"));
  EXPECT_EQ(must(first.range({"/shop/cart"})).items.at(0).value, "full");
  EXPECT_EQ(must(first.range({"/motd"})).items.at(0).value, "hello");
  for (const char* key : {"/motd", "/shop", "/shop0", "/other"}) EXPECT_FALSE(may_write(first, key)) << key;
  EXPECT_TRUE(failed_with(first.range(etcd::KeyRange::all()), Code::Forbidden));

  step("Users and Secrets that others have made are left alone");
  must(cluster.client().add_user({"manual", "by-hand"}));
  apply_user(ns, "manual", "etcdCluster: {name: db}");
  apply_user(ns, "twin", "etcdCluster: {name: db}, username: shop");
  apply_user(ns, "thief", "etcdCluster: {name: db}, secretName: root");
  apply_user(ns, "gone", "etcdCluster: {name: db}");
  wait_for_user(ns, "manual", "UserClash");
  wait_for_user(ns, "twin", "UserClash");
  wait_for_user(ns, "thief", "SecretClash");
  wait_for_user(ns, "gone");
  apply_backup(ns, "once", backup(""));
  wait_for_success(ns, kBackups, "once");
  ns.kubectl("delete etcduser manual twin thief gone");
  const auto wait_for_users = [&](const Names& names) {
    eventually("etcd has the users " + join(names, " "), [&] { return must(cluster.client().users()) == names; });
  };
  wait_for_users({"manual", "root", "shop"});

  step("It follows its permissions and its password");
  put_secret(ns, "chosen", {{"password", "second\n"}});
  apply_user(ns, "shop", own + ", {key: /motd, access: ReadWrite}], passwordSecret: chosen");
  wait_for_user(ns, "shop");
  EXPECT_EQ(ns.get(kube::kSecrets, "shop-etcd").secret("password"), "second");
  EXPECT_TRUE(may_write(client_of(ns, "shop-etcd"), "/motd"));
  EXPECT_TRUE(failed_with(first.put("/shop/cart", "stolen"), Code::Unauthenticated));

  step("Edits by hand are undone");
  must(cluster.client().grant_role("shop", "root"));
  must(cluster.client().change_password({"shop", "by-hand"}));
  eventually("it has its password and no more than its role", [&] {
    return must(cluster.client().roles_of("shop")) == Names{"etcduser/shop"} &&
           !may_write(client_of(ns, "shop-etcd"), "/other");
  });

  step("A restore brings back an old password, old permissions and a deleted user");
  apply_restore(ns, "back", "etcdCluster: {name: db}, backup: {name: once}");
  wait_for_success(ns, kRestores, "back");
  EXPECT_EQ(value_of(cluster, "/motd"), "hello");
  eventually("they are put right", [&] { return may_write(client_of(ns, "shop-etcd"), "/motd"); });
  wait_for_users({"manual", "root", "shop"});

  step("A typo revokes nothing, and a deletion does, also while the operator is down");
  apply_user(ns, "shop", own + ", {key: /motd, access: Raed}]");
  EXPECT_THAT(wait_for_user(ns, "shop", "InvalidSpec"), HasSubstr("spec.permissions[1].access"));
  EXPECT_TRUE(may_write(client_of(ns, "shop-etcd"), "/motd"));
  ns.stop_operator();
  ns.kubectl("delete etcduser shop");
  ns.start_operator();
  wait_for_users({"manual", "root"});
  EXPECT_TRUE(must(cluster.client().accepts({"manual", "by-hand"})));
  eventually("its Secret is gone", [&] { return !ns.get(kube::kSecrets, "shop-etcd"); });
}

TEST_F(Users, NeedNoCertificateAndStayLoggedInThroughARollout) {
  put_secret(ns, "root", {{"password", "sesame"}});
  const Cluster cluster = create("db",
                                 R"({size: 1, TLS: {auto: {keyAlgorithm: RSA}}, auth: {rootSecret: root},
      etcd: {extraArgs: [--cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]}, pod: {)" +
                                     kPvc + "}}",
                                 {"db-client-tls", "root"});
  apply_user(ns, "app", "etcdCluster: {name: db}, permissions: [{prefix: '', access: ReadWrite}]");
  wait_for_user(ns, "app");
  const Object secret = ns.get(kube::kSecrets, "app-etcd");
  const Folder folder;
  const std::string anonymous =
      "curl --silent --show-error --max-time 20 --tls-max 1.2 --cacert " + folder.write("ca", secret.secret("ca.crt"));
  const std::string certified = anonymous + " --cert " + folder.write("crt", secret.secret("tls.crt")) + " --key " +
                                folder.write("key", secret.secret("tls.key"));
  const auto post = [&](const std::string& curl, const std::string& path, const std::string& body) {
    return attempt(curl + " --data " + shell_word(body) + " https://" + target_in(secret).address + ":2379/v3/" + path);
  };
  const std::string login = R"({"name": "app", "password": ")" + secret.secret("password") + "\"}";
  std::string token;
  eventually("the JSON gateway gives a token", [&] {
    const Outcome answer = post(certified, "auth/authenticate", login);
    require(answer.out.contains("token"), answer.out + answer.errors);
    return !(token = Object::parse(answer.out)["token"]).empty();
  });
  EXPECT_FALSE(post(anonymous, "auth/authenticate", login).ok);

  cluster.patch("{TLS: {clientAuth: None}}");
  const std::string pod = cluster.pods().at(0).uid();
  consent_to(cluster.wait_for("Valid", "False/AwaitingApproval", "no certificate")["message"]);
  eventually("the member has restarted", [&] { return uids_of(cluster.pods()) != Names{pod}; });
  cluster.wait_until_settled();
  const std::string put = R"({"key": "a2V5", "value": ")" + pki::base64_encode("with the old token") + "\"}";
  eventually("the token of before is taken, with no certificate", [&] {
    const Outcome answer = post(anonymous + " --header 'Authorization: " + token + "'", "kv/put", put);
    require(answer.out.contains("revision"), answer.out + answer.errors);
    return true;
  });
  EXPECT_EQ(value_of(cluster, "key"), "with the old token");
  EXPECT_THAT(post(anonymous, "kv/range", R"({"key": "a2V5"})").out, HasSubstr("user name is empty"));

  step("A deleted key is put back as it was");
  const Object key = ns.get(kube::kSecrets, "db-auto-jwt");
  ns.kubectl("delete secret db-auto-jwt");
  eventually("it is back", [&] { return ns.get(kube::kSecrets, "db-auto-jwt").secret("key") == key.secret("key"); });
}

}  // namespace
}  // namespace etcdop::e2e
