#include "controller/user/cluster_info.h"

#include "api/names.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/tls_secrets.h"

namespace etcdop::controller::user {
namespace {

using api::Reason;

std::optional<api::Condition> obstacle_to_users(const ObservedCluster& seen) {
  const auto because = [&](Reason reason, const std::string& what, bool unknown = false) {
    return api::Condition{api::ConditionType::Ready, false, reason, "EtcdCluster " + seen.observed.name + what,
                          unknown};
  };
  const plan::Auth& auth = seen.observed.auth;
  if (seen.status.standby) return because(Reason::Waiting, " is a standby, whose users come from its source");
  if (seen.spec.root_secret.empty() && !auth.is_on())
    return because(Reason::Waiting, " has no auth; set its spec.auth");
  if (!api::find_condition(seen.status.conditions, api::ConditionType::Available)->holds)
    return because(Reason::Waiting, " does not serve");
  if (seen.spec.paused) return because(Reason::Paused, " is paused", true);
  if (auth.state == plan::Auth::State::Off) return because(Reason::Waiting, " has yet to turn auth on");
  if (auth.state == plan::Auth::State::Refused) return because(Reason::LoginRefused, " refuses root's login", true);
  return std::nullopt;
}

// False if the Secrets that it takes cannot be used.
bool add_tls(const ObservedCluster& seen, ClusterInfo& info) {
  const api::TlsPolicy& tls = seen.spec.tls;
  if (tls.automatic) {
    info.issuing = tls.automatic;
    info.authority = seen.observed.authority;
    info.authority_secret = seen.access.secret(info.authority.name);
    info.cluster.takes_certificate_logins = !tls.without_client_certificates;
    return info.authority.content && !info.authority.foreign;
  }
  const std::string secret = plan::named_secrets(seen.observed.name, seen.spec).operator_secret;
  const auto found = std::ranges::find_if(seen.observed.credentials, [&](const plan::Credential& credential) {
    return credential.role == plan::TlsRole::Operator && credential.secret == secret && credential.problem.empty();
  });
  if (found == seen.observed.credentials.end()) return false;
  info.shared["ca.crt"] = join(found->cas, "");
  // The operator's own certificate is not given away, since its name may be root's.
  info.cluster.lacks_client_certificate = !tls.cert_manager && !tls.without_client_certificates;
  if (!tls.cert_manager) return true;
  const Secret client = seen.access.secret(plan::managed_client_secret_name(seen.observed.name));
  for (const char* key : {"tls.crt", "tls.key"}) info.shared[key] = client.value(key);
  return !client.value("tls.crt").empty();
}

}  // namespace

bool ClusterInfo::is_like(const ClusterInfo& other) const {
  return cluster.obstacle == other.cluster.obstacle && cluster_id == other.cluster_id && common == other.common &&
         shared == other.shared && issuing == other.issuing && authority_secret.data == other.authority_secret.data;
}

ClusterInfo cluster_info_of(const ObservedCluster& seen) {
  const plan::Observed& observed = seen.observed;
  ClusterInfo info{.cluster = {observed.name, obstacle_to_users(seen)},
                   .cluster_id = seen.status.cluster_id,
                   .common = seen.spec.common};
  if (info.cluster.obstacle) return info;
  for (const plan::Pod& pod : observed.pods)
    if (pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == info.cluster_id)
      info.members.push_back(seen.access.target_for(pod));

  const bool has_tls = seen.spec.tls.for_clients();
  const std::string host = plan::client_service_name(observed.name) + "." + observed.namespace_name + ".svc";
  info.shared = {{"endpoints", (has_tls ? "https://" : "http://") + host_and_port(host, api::kClientPort)},
                 {"ca.crt", ""},
                 {"tls.crt", ""},
                 {"tls.key", ""}};
  if (has_tls && !add_tls(seen, info)) {
    info.cluster.obstacle = {api::ConditionType::Ready, false, Reason::Waiting,
                             "the certificates of EtcdCluster " + observed.name + " cannot be used yet"};
  }
  return info;
}

}  // namespace etcdop::controller::user
