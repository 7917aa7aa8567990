#include "fleet/api_server.h"

#include "base/text.h"
#include "e2e/harness/wait.h"

namespace etcdop::bench {
namespace {

constexpr char kKubeconfig[] = R"(
clusters: [{name: fleet, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: admin}}]
contexts: [{name: fleet, context: {cluster: fleet, user: admin}}]
current-context: fleet
)";

constexpr char kStoreCommand[] = R"(exec etcd --unsafe-no-fsync --log-level error
  --listen-peer-urls http://127.0.0.1:6380
  --listen-client-urls http://127.0.0.1:6379 --advertise-client-urls http://127.0.0.1:6379)";

constexpr char kServerCommand[] = R"(openssl ecparam -name prime256v1 -genkey -noout -out accounts.key;
  echo admin,admin,admin,system:masters >tokens;
  GOGC=300 exec kube-apiserver --etcd-servers http://127.0.0.1:6379 --cert-dir . --token-auth-file tokens
  --bind-address 127.0.0.1 --advertise-address 10.0.0.1 --endpoint-reconciler-type none
  --service-cluster-ip-range 10.96.0.0/16 --disable-admission-plugins ServiceAccount
  --service-account-issuer fleet --service-account-key-file accounts.key
  --service-account-signing-key-file accounts.key --enable-priority-and-fairness=false)";

}  // namespace

ApiServer::ApiServer() {
  const auto in_folder = [&](const char* command) {
    return "cd " + folder_ / "" + "; " + join(split(command, '\n'), "");
  };
  e2e::must(replace_file(kubeconfig(), kKubeconfig));
  store_.emplace(in_folder(kStoreCommand));
  e2e::eventually("its store gives a snapshot", [&] {
    return e2e::attempt("etcdctl --endpoints 127.0.0.1:6379 snapshot save " + folder_ / "empty").ok;
  });
  server_.emplace(in_folder(kServerCommand));
  client_ = kube::Client(e2e::must(kube::load_config(kubeconfig()))).with_timeout(1min);
  e2e::eventually("the API server is ready", [&] {
    e2e::require(client_->send({.path = "/readyz"}).has_value(), server_->errors());
    return true;
  });
  const std::string kubectl = "kubectl --kubeconfig " + kubeconfig() + " --cache-dir " + folder_ / "cache";
  e2e::run(kubectl + " create --filename deploy/crds");
  e2e::run(kubectl + " wait --for condition=Established --filename deploy/crds");
}

double ApiServer::writes(const std::string& resource) const {
  double count = 0;
  for (const std::string& line : split(e2e::must(client_->send({.path = "/metrics"})), '\n')) {
    if (!line.starts_with("apiserver_request_total{")) continue;
    const bool reads =
        line.contains(R"(verb="GET")") || line.contains(R"(verb="LIST")") || line.contains(R"(verb="WATCH")");
    const bool is_lock = line.contains(R"(resource="endpoints")") || line.contains(R"(resource="leases")");
    if (!reads && !is_lock && line.contains("resource=\"" + resource)) count += std::stod(line.substr(line.rfind(' ')));
  }
  return count;
}

}  // namespace etcdop::bench
