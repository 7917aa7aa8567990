#include "controller/observe/objects.h"

#include "api/format.h"
#include "api/names.h"
#include "api/releases.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {
namespace {

// Early releases ran the same command line through a shell.
std::string flag_in(const Json& container, const std::string& name) {
  const std::string prefix = "--" + name + "=";
  for (const std::string& word : split(join(api::strings_at(container, "command"), " "), ' '))
    if (word.starts_with(prefix)) return word.substr(prefix.size());
  return "";
}

// The image comes first, since it is what runs.
std::optional<protocol::EtcdCommand> program_in(const Json& object, const Json& container) {
  std::string repository = string_at(container, {"image"});
  repository = repository.substr(0, repository.find('@'));
  std::optional<api::Version> version;
  if (const std::size_t colon = repository.find(':', repository.rfind('/') + 1); colon != std::string::npos) {
    version = api::parse_version(repository.substr(colon + 1));
    repository.resize(colon);
  }
  if (!version) version = api::parse_version(string_at(object, {"metadata", "annotations", api::kVersionAnnotation}));
  if (!version || version->minor < api::releases().front().minor) return std::nullopt;
  return protocol::EtcdCommand{repository + ":v" + version->text(), *version};
}

// A pod that is made again must find the data where this one keeps it.
bool has_usual_volume(const Json& object, const Json& container, const std::string& name) {
  const auto is_data = [&](const Json& volume) {
    return string_at(volume, {"name"}) == "etcd-data" &&
           (volume.contains("emptyDir") || string_at(volume, {"persistentVolumeClaim", "claimName"}) == name);
  };
  return flag_in(container, "data-dir") == std::string(protocol::kVolumePath) + "/data" &&
         std::ranges::any_of(at(object, {"spec", "volumes"}), is_data);
}

api::PodPolicy policy_in(const Json& object, const Json& container) {
  Json policy{{"etcdEnv", at(container, {"env"})}, {"resources", at(container, {"resources"})}};
  for (const char* key : {"labels", "annotations"}) policy[key] = at(object, {"metadata", key});
  for (const char* key : {"affinity", "nodeSelector", "securityContext", "tolerations"})
    policy[key] = at(object, {"spec", key});
  api::Findings ignored;
  return api::read_pod_policy({policy, "pod", ignored});
}

}  // namespace

void read_legacy_pod(const Json& object, plan::Pod& pod) {
  if (!at(object, {"metadata", "annotations", api::kEtcdCommandAnnotation}).is_null()) return;
  for (const Json& container : at(object, {"spec", "containers"})) {
    if (string_at(container, {"name"}) != plan::kEtcdContainer) continue;
    const std::string peer_url = flag_in(container, "initial-advertise-peer-urls");
    const std::string host = "://" + pod.name + "." + string_at(object, {"metadata", "labels", api::kClusterLabel}) +
                             "." + string_at(object, {"metadata", "namespace"}) + ".svc";
    const auto command = program_in(object, container);
    if (!command || !peer_url.contains(host) || !has_usual_volume(object, container, pod.name)) return;
    pod.command = *command;
    pod.legacy = {peer_url, policy_in(object, container)};
  }
}

}  // namespace etcdop::controller
