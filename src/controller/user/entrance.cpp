#include "controller/user/entrance.h"

#include "api/names.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/tls_secrets.h"

namespace etcdop::controller::user {
namespace {

using api::Reason;

std::optional<api::Condition> obstacle_to_users(const Sight& sight) {
  const auto because = [&](Reason reason, const std::string& what, bool unknown = false) {
    return api::Condition{api::ConditionType::Ready, false, reason, "EtcdCluster " + sight.observed.name + what,
                          unknown};
  };
  const plan::Auth& auth = sight.observed.auth;
  if (sight.spec.root_secret.empty() && !auth.is_on())
    return because(Reason::Waiting, " has no auth; set its spec.auth");
  if (!api::find_condition(sight.status.conditions, api::ConditionType::Available)->holds)
    return because(Reason::Waiting, " does not serve");
  if (sight.spec.paused) return because(Reason::Paused, " is paused", true);
  if (auth.state == plan::Auth::State::Off) return because(Reason::Waiting, " has yet to turn auth on");
  if (auth.state == plan::Auth::State::Refused) return because(Reason::LoginRefused, " refuses root's login", true);
  return std::nullopt;
}

// False if the Secrets that it takes cannot be used.
bool add_tls(const Sight& sight, Entrance& entrance) {
  const api::TlsPolicy& tls = sight.spec.tls;
  if (tls.automatic) {
    entrance.issuing = tls.automatic;
    entrance.authority = sight.observed.authority;
    entrance.authority_secret = sight.access.secret(entrance.authority.name);
    entrance.cluster.takes_certificate_logins = !tls.without_client_certificates;
    return entrance.authority.content && !entrance.authority.foreign;
  }
  const std::string secret = plan::named_secrets(sight.observed.name, sight.spec).operator_secret;
  const auto found = std::ranges::find_if(sight.observed.credentials, [&](const plan::Credential& credential) {
    return credential.role == plan::TlsRole::Operator && credential.secret == secret && credential.problem.empty();
  });
  if (found == sight.observed.credentials.end()) return false;
  entrance.shared["ca.crt"] = join(found->cas, "");
  // The operator's own certificate is not given away, since its name may be root's.
  entrance.cluster.lacks_client_certificate = !tls.cert_manager && !tls.without_client_certificates;
  if (!tls.cert_manager) return true;
  const Secret client = sight.access.secret(plan::managed_client_secret_name(sight.observed.name));
  for (const char* key : {"tls.crt", "tls.key"}) entrance.shared[key] = client.value(key);
  return !client.value("tls.crt").empty();
}

}  // namespace

bool Entrance::is_like(const Entrance& other) const {
  return cluster.obstacle == other.cluster.obstacle && cluster_id == other.cluster_id && common == other.common &&
         shared == other.shared && issuing == other.issuing && authority_secret.data == other.authority_secret.data;
}

Entrance entrance_to(const Sight& sight) {
  const plan::Observed& observed = sight.observed;
  Entrance entrance{.cluster = {observed.name, obstacle_to_users(sight)},
                    .cluster_id = sight.status.cluster_id,
                    .common = sight.spec.common};
  if (entrance.cluster.obstacle) return entrance;
  for (const plan::Pod& pod : observed.pods)
    if (pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == entrance.cluster_id)
      entrance.members.push_back(sight.access.target_for(pod));

  const bool has_tls = sight.spec.tls.for_clients();
  const std::string host = plan::client_service_name(observed.name) + "." + observed.namespace_name + ".svc";
  entrance.shared = {{"endpoints", (has_tls ? "https://" : "http://") + host_and_port(host, api::kClientPort)},
                     {"ca.crt", ""},
                     {"tls.crt", ""},
                     {"tls.key", ""}};
  if (has_tls && !add_tls(sight, entrance)) {
    entrance.cluster.obstacle = {api::ConditionType::Ready, false, Reason::Waiting,
                                 "the certificates of EtcdCluster " + observed.name + " cannot be used yet"};
  }
  return entrance;
}

}  // namespace etcdop::controller::user
