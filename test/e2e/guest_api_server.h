#pragma once

#include <gmock/gmock.h>

#include <random>

#include "e2e/fixture.h"
#include "e2e/harness/certificates.h"

namespace etcdop::e2e {

// A kube-apiserver of its own, on the loopback of the sandbox's network, that stores its objects in one of our
// clusters.
class GuestApiServer {
 public:
  explicit GuestApiServer(std::string etcd_flags) : etcd_flags_(std::move(etcd_flags)) { restart(); }
  GuestApiServer(const Cluster& cluster, const Object& secret)
      : etcd_flags_("--etcd-servers https://" + cluster.name() + "-client." + cluster.ns().name() +
                    ".svc:2379 --etcd-cafile ca.crt --etcd-certfile tls.crt --etcd-keyfile tls.key") {
    for (const char* key : {"ca.crt", "tls.crt", "tls.key"}) folder_.write(key, secret.secret(key));
    restart();
  }

  [[nodiscard]] std::string log() const { return process_->errors(); }

  void restart() {
    process_.emplace(command());
    eventually("the guest API server is ready", [&] {
      const bool ready = request("/readyz") == "ok";
      require(ready, log());
      return ready;
    });
  }

  // Stores one more object, and requires all the earlier ones to be there.
  void expect_working() {
    const std::string path = "/api/v1/namespaces/kube-system/configmaps";
    const std::string name = "note-" + std::to_string(stored_.size());
    eventually("the guest API server stores " + name, [&] {
      request(path, "--header 'Content-Type: application/json' --data " +
                        shell_word(R"({"metadata": {"name": ")" + name + "\"}}"));
      return Object::parse(request(path + "/" + name)).name() == name;
    });
    stored_.push_back(name);
    Names listed;
    eventually("it lists them",
               [&] { return !(listed = names_of(Object::parse(request(path)).items("items"))).empty(); });
    EXPECT_THAT(listed, testing::IsSupersetOf(stored_));
  }

  [[nodiscard]] std::string curl(const std::string& path, const std::string& options = "") const {
    return "curl --silent --insecure --oauth2-bearer guest " + options + " " +
           shell_word("https://127.0.0.1:" + port_ + path);
  }
  std::string request(const std::string& path, const std::string& options = "") const {
    return attempt(curl(path, "--max-time 20 " + options)).out;
  }

 private:
  [[nodiscard]] std::string command() const {
    folder_.write("tokens", "guest,admin,admin,system:masters\n");
    return "cd " + shell_word(folder_ / "") + "; openssl ecparam -name prime256v1 -genkey -noout -out accounts.key; " +
           "exec kube-apiserver " + etcd_flags_ + " --cert-dir . --token-auth-file tokens" +
           " --bind-address 127.0.0.1 --secure-port " + port_ + " --advertise-address " +
           sandbox_setting("SANDBOX_ADDRESS") +
           " --service-account-issuer guest --service-account-key-file accounts.key" +
           " --service-account-signing-key-file accounts.key --endpoint-reconciler-type none";
  }

  const Folder folder_;
  const std::string etcd_flags_;
  const std::string port_ = std::to_string(20000 + (std::random_device()() % 10000));
  std::optional<Process> process_;
  Names stored_;
};

}  // namespace etcdop::e2e
