#pragma once

#include <map>
#include <optional>
#include <vector>

#include "controller/observe/credentials.h"
#include "controller/observe/secret.h"
#include "controller/runtime/work_queue.h"
#include "etcd/client.h"
#include "kube/client.h"
#include "plan/plan.h"

namespace etcdop::controller {

// The way to a pod's port. The operator dials the pod's own address; `kubectl etcd` goes through the API server.
struct Route {
  std::string address;
  int port = 0;
  Duration delay{};  // that the way may add to a call
};
using Router = std::function<Route(const plan::Pod& pod, int port)>;

// A cluster's Secrets, and with them the way to talk to its members. Keys and passwords go no further than this.
//
// It is kept between reconciles, because members go on using a certificate or a password for a while after its Secret
// has changed. Without that memory they would only be out of the operator's reach for that while.
class Access {
 public:
  explicit Access(Router router) : router_(std::move(router)) {}
  Access() = default;

  // Reads the Secrets that `observed` names, and fills in what the planner needs to know of them.
  Result<> read_secrets(const kube::Client& kube, plan::Observed& observed, Time now,
                        const plan::Settings& settings = {});
  // Finds out which password etcd accepts, once the members have answered.
  void try_login(const etcd::Pool& pool, plan::Observed& observed, Time now);

  [[nodiscard]] Route route(const plan::Pod& pod, int port) const {
    return router_ ? router_(pod, port) : Route{pod.ip, port};
  }
  [[nodiscard]] etcd::Target target_for(const plan::Pod& pod) const;
  // As it was read, or an empty one of that name.
  [[nodiscard]] Secret secret(const std::string& name) const;
  [[nodiscard]] const std::string& wanted_password() const { return wanted_password_; }
  [[nodiscard]] const std::string& password() const { return password_; }
  // As it was last seen, so that members go on accepting each other's tokens if its Secret is deleted.
  [[nodiscard]] const std::string& token_key() const { return token_key_; }
  // Likewise, so that the operator is not locked out of a standby.
  [[nodiscard]] const std::string& standby_password() const { return standby_password_; }
  // Auth stays on when the spec stops naming a password, and then the copy has to be read.
  void expect_auth() { expects_auth_ = true; }
  // For a Role that allows no writes to Secrets. Then the password is remembered only until the operator restarts.
  void do_without_password_copy() { may_copy_password_ = false; }
  void do_without_issuing() { may_write_secrets_ = false; }

 private:
  const Result<Secret>& fetch(const kube::Client& kube, const std::string& ns, const std::string& name);
  void read_credentials(const kube::Client& kube, const api::StaticTls& names, const std::string& domain,
                        plan::Observed& observed, Time now);
  void weigh_peer_certificates(const kube::Client& kube, const api::ClusterSpec& spec, plan::Observed& observed,
                               Time now);
  void read_certificates(const kube::Client& kube, const api::ClusterSpec& spec, plan::Observed& observed);
  plan::Auth::Presence read_own_secret(const kube::Client& kube, const plan::Observed& observed,
                                       const std::string& name, const std::string& key, std::string& value);
  void read_passwords(const kube::Client& kube, const std::string& root_secret, plan::Observed& observed);

  Router router_;
  std::map<std::string, Result<Secret>> secrets_;
  std::map<std::string, std::optional<plan::ManagedCertificate>> certificates_;  // none if it could not be read
  Time secrets_read_;
  std::optional<Error> outage_;       // of the API server, which says nothing about a Secret
  std::vector<TlsFiles> identities_;  // the operator's, newest first
  std::string wanted_password_;
  std::string copied_password_;
  std::string password_;  // the one that worked last, or the best guess
  Time password_proven_;
  std::string token_key_;
  std::string standby_password_;
  bool expects_auth_ = false;
  bool may_copy_password_ = true;
  bool may_write_secrets_ = true;
};

// For other controllers: the members of an EtcdCluster that Kubernetes calls Ready, with its certificates and login.
Result<std::vector<etcd::Target>> ready_members(const kube::Client& kube, const Key& cluster);

// Asks each pod's launcher and etcd, all at once, and finds the password that they accept. A pod that does not answer
// is simply left without an answer. Returns, in the order of the pods, the whole status of each etcd that answered.
std::vector<etcd::Status> ask_members(const etcd::Pool& pool, Access& access, plan::Observed& observed);

}  // namespace etcdop::controller
