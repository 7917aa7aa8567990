#include "e2e/harness/namespace.h"

#include <algorithm>
#include <filesystem>

#include "base/json.h"
#include "base/text.h"
#include "e2e/harness/wait.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

constexpr kube::Resource kNamespaces{"v1", "namespaces"};
constexpr kube::Resource kDeployments{"apps/v1", "deployments"};
constexpr kube::Resource kServiceAccounts{"v1", "serviceaccounts"};

kube::Client connect() {
  // Without this check, a run outside the sandbox would wreck the cluster of the user's own kubeconfig.
  return kube::Client(must(kube::load_config(sandbox_setting("SANDBOX_DIR") + "/kubeconfig"))).with_timeout(60s);
}

std::size_t kinds_served() {
  const auto served = kubernetes().get_path("/apis/" + std::string(kClusters.api_version));
  if (!served) return 0;
  return std::ranges::count_if(Object(*served).items("resources"),
                               [](const Object& resource) { return !resource["name"].contains('/'); });
}

Object find(kube::Resource resource, const std::string& ns, const std::string& name) {
  auto object = kubernetes().get(resource, ns, name);
  return failed_with(object, Code::NotFound) ? Object() : Object(must(std::move(object)));
}

}  // namespace

Object get_global(kube::Resource resource, const std::string& name) { return find(resource, "", name); }

const kube::Client& kubernetes() {
  static const kube::Client client = connect();
  return client;
}

void install_definitions() {
  const auto is_manifest = [](const auto& file) { return file.path().extension() == ".yaml"; };
  const std::size_t kinds = std::ranges::count_if(std::filesystem::directory_iterator("deploy/crds"), is_manifest);
  if (kinds_served() >= kinds) return;
  run("kubectl apply --server-side --force-conflicts --filename deploy/crds");
  eventually("the CRDs are served", [&] { return kinds_served() >= kinds; });
}

void remove_definitions() {
  if (kinds_served() == 0) return;
  run("kubectl delete --ignore-not-found --filename deploy/crds");
  eventually("the CRDs are gone", [] { return kinds_served() == 0; });
}

Namespace::Namespace(const std::string& prefix) : name_(prefix + "-" + pki::hex_encode(pki::random_bytes(2))) {
  const Json labels = {{"pod-security.kubernetes.io/enforce", "restricted"}};
  must(kubernetes().create(kNamespaces, "", {{"metadata", {{"name", name_}, {"labels", labels}}}}));
  eventually("namespace " + name_ + " can run pods", [&] { return bool(get(kServiceAccounts, "default")); });
}

// The pods go at once, so that the next test has the processor and the nodes to itself.
Namespace::~Namespace() {
  std::ignore = kubernetes().remove(kNamespaces, "", name_);
  for (const kube::Resource resource : {kClusters, kube::kPdbs, kube::kPods})
    std::ignore = kubernetes().send({.method = "DELETE", .path = resource.path(name_) + "?gracePeriodSeconds=1"});
}

void Namespace::install_operator(const std::string& helm_options) const {
  run("helm upgrade --install etcd-operator deploy/helm/etcd-operator --skip-crds --namespace " + name_ +
      " --set initImage=" + kInitImage +
      " --set defaultStorage=emptyDir --set 'extraArgs={--upgrade-via=3.2.17\\,3.3.15\\,3.4.23}' " + helm_options);
  eventually("the operator is rolled out", [&] {
    const Object deployment = get(kDeployments, "etcd-operator");
    return deployment["status.observedGeneration"] == deployment["metadata.generation"] &&
           deployment["status.updatedReplicas"] == deployment["spec.replicas"] &&
           std::to_string(operator_pods().size()) == deployment["spec.replicas"];
  });
  leading_operator();
}

void Namespace::stop_operator() const {
  kubectl("scale deployment etcd-operator --replicas 0");
  eventually("the operator is gone", [&] { return operator_pods().empty(); });
}

void Namespace::start_operator() const {
  kubectl("scale deployment etcd-operator --replicas 1");
  leading_operator();
}

std::vector<Object> Namespace::operator_pods() const {
  std::vector<Object> pods = list(kube::kPods, "pod-template-hash");
  std::erase_if(pods, [](const Object& pod) { return !pod.name().starts_with("etcd-operator-"); });
  return pods;
}

Object Namespace::leading_operator() const {
  Object pod;
  eventually("an operator leads", [&] {
    // Under coreos/etcd-operator's Role there is no Lease.
    const Object lease = get(kube::kLeases, "etcd-operator");
    const Object endpoints = lease ? Object() : get(kube::kEndpoints, "etcd-operator");
    require(lease || endpoints, "there is no lock");
    const std::string holder =
        lease ? lease["spec.holderIdentity"]
              : Object::parse(endpoints.annotation("control-plane.alpha.kubernetes.io/leader"))["holderIdentity"];
    pod = holder.empty() ? Object() : get(kube::kPods, holder);
    return pod["status.phase"] == "Running" && !pod.terminating();
  });
  return pod;
}

std::string Namespace::kubectl(const std::string& arguments, const std::string& input) const {
  step("$ kubectl " + arguments);
  return run("kubectl --namespace " + name_ + " " + arguments, input);
}

Outcome Namespace::try_kubectl(const std::string& arguments, const std::string& input) const {
  return attempt("kubectl --namespace " + name_ + " " + arguments, input);
}

void Namespace::apply(const std::string& manifest) const { kubectl("apply --filename -", manifest); }

Object Namespace::get(kube::Resource resource, const std::string& name) const { return find(resource, name_, name); }

std::vector<Object> Namespace::list(kube::Resource resource, const std::string& labels) const {
  std::vector<Object> objects;
  must(kubernetes().list(resource, name_, {.labels = labels}, [&](const Json& item) { objects.emplace_back(item); }));
  return objects;
}

Names Namespace::events(const std::string& name) const {
  Names lines;
  must(kubernetes().list(kube::kEvents, name_, {.fields = "involvedObject.name=" + name}, [&](const Json& event) {
    lines.push_back(string_at(event, {"reason"}) + ": " + string_at(event, {"message"}));
  }));
  return lines;
}

void Namespace::wait_for_event(const std::string& name, const std::string& reason, const std::string& text) const {
  eventually(name + " has the event " + reason + " " + text, [&] {
    return std::ranges::any_of(
        events(name), [&](const std::string& line) { return line.starts_with(reason + ": ") && line.contains(text); });
  });
}

std::string Namespace::log(const std::string& pod, const std::string& query) const {
  const auto text = kubernetes().with_timeout(10s).send({.path = kube::kPods.path(name_, pod) + "/log?" + query});
  return text ? *text : "(no log: " + text.error().message + ")\n";
}

std::string Namespace::describe() const {
  const auto section = [](const std::string& title, const std::string& body) {
    return "\n---- " + title + "\n" + body;
  };
  const auto shown = [&](const std::string& arguments) {
    const Outcome outcome = try_kubectl(arguments);
    return section("kubectl --namespace " + name_ + " " + arguments, outcome.out + outcome.errors);
  };
  std::string text = shown("get etcdclusters --output yaml");
  for (const char* kind : {"etcdbackups", "etcdrestores", "etcdqueries", "etcdusers", "externaletcds"}) {
    const Outcome outcome = try_kubectl(std::string("get --ignore-not-found --output yaml ") + kind);
    if (!outcome.out.empty()) text += section(kind, outcome.out);
  }
  text += shown("get pods,persistentvolumeclaims,services,poddisruptionbudgets,nodes --output wide");
  text += shown("events | grep -Ev ' Normal +(Pulled|Created|Started|Scheduled) ' | tail -n 60");
  for (const Object& pod : list(kube::kPods)) {
    const bool member = pod.label("app") == "etcd";
    text += section("log of " + pod.name(), log(pod.name(), member ? "container=etcd&tailLines=30" : "tailLines=150"));
  }
  return text;
}

}  // namespace etcdop::e2e
