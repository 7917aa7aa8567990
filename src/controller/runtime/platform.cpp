#include "controller/runtime/platform.h"

#include <algorithm>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace etcdop::controller {

const pki::Signer& own_signer() {
  static const pki::Signer signer;
  return signer;
}

Result<std::string> own_image(const kube::Client& kube, const std::string& ns, const std::string& pod,
                              const std::string& program) {
  const auto object = TRY(kube.get(kube::kPods, ns, pod));
  const Json& containers = at(object, {"spec", "containers"});
  // A mesh may have put a container of its own first.
  const auto likelihood = [&](const Json& container) {
    const Json& command = at(container, {"command"});
    const bool runs_command = !command.empty() && string_at(command.front(), {}).ends_with(program);
    return std::tuple(runs_command, string_at(container, {"name"}).contains("operator"),
                      string_at(container, {"image"}).contains("etcd-operator"));
  };
  const auto best = std::ranges::max_element(containers, {}, likelihood);
  if (best == containers.end()) return fail(Code::NotFound, "pod " + pod + " has no containers");
  return string_at(*best, {"image"});
}

Result<std::optional<plan::OperatorPods>> operator_pods(const kube::Client& kube, const std::string& ns,
                                                        const std::string& pod) {
  const auto object = kube.get(kube::kPods, ns, pod);
  if (failed_with(object, Code::Unavailable)) return fail(object.error());
  if (!object || bool_at(*object, {"spec", "hostNetwork"})) {
    log::info("the operator makes no NetworkPolicies, since it runs outside the pod network");
    return std::nullopt;
  }
  plan::OperatorPods pods{ns, string_map_at(*object, {"metadata", "labels"})};
  // Other labels may change with each release.
  std::erase_if(pods.labels, [](const auto& label) {
    return label.first != "app.kubernetes.io/name" && label.first != "app" && label.first != "name";
  });
  return pods;
}

Result<bool> assigns_user_ids(const kube::Client& kube) {
  return kube.get_path("/apis").transform([](const Json& groups) {
    return std::ranges::any_of(at(groups, {"groups"}),
                               [](const Json& group) { return string_at(group, {"name"}) == "security.openshift.io"; });
  });
}

std::string cluster_domain_in(std::string_view resolv_conf) {
  for (const std::string& line : split(resolv_conf, '\n')) {
    if (!line.starts_with("search")) continue;
    std::string domain;
    // The last, since a namespace may itself be called svc.
    for (const std::string& entry : split(trim(line), ' '))
      if (entry.starts_with("svc.")) domain = entry.substr(4, entry.find_last_not_of('.') - 3);
    return domain;
  }
  return "";
}

}  // namespace etcdop::controller
