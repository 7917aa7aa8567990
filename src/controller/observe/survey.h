#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/observe/secret.h"
#include "controller/runtime/controller.h"
#include "controller/runtime/work_queue.h"
#include "plan/external/observed.h"

// Finds the members of an etcd that something else runs, from its endpoints.
namespace etcdop::controller::external {

// How to reach it.
struct ClientConfig {
  std::vector<std::string> endpoints;
  std::optional<etcd::Tls> tls;
  std::optional<etcd::Login> login;
  std::string domain;  // for hosts that have no dot
  // What may be dialled for a target.
  std::function<Result<etcd::Target>(const etcd::Target&)> admit = [](const etcd::Target& any) { return any; };
};

// Each of the three may be absent.
Result<ClientConfig> make_client_config(std::vector<std::string> endpoints, const std::optional<Secret>& client_tls,
                                        const std::string& ca, const std::optional<Secret>& root);
// NotReady while a Secret or ConfigMap does not exist.
Result<ClientConfig> read_client_config(const Context& context, const std::string& ns, const api::ExternalSpec& spec);

struct ProbeResult {
  plan::external::Survey survey;
  std::map<etcd::MemberId, etcd::Target> targets;  // of the members that answered

  [[nodiscard]] std::vector<etcd::Target> healthy() const;
};

// Asks every endpoint, and then each member at a URL that it advertises, since an endpoint may be a load balancer.
ProbeResult survey(const etcd::Pool& pool, const ClientConfig& client_config);
// Adds the addresses of the members' hosts, by which their nodes are known.
void resolve_hosts(plan::external::Survey& survey);

// For other controllers: the healthy members of an ExternalEtcd, with its certificates and login.
Result<std::vector<etcd::Target>> healthy_members(const Context& context, const Key& key);

}  // namespace etcdop::controller::external
