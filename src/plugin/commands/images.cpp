#include <map>

#include "api/image.h"
#include "api/restore.h"
#include "base/text.h"
#include "plan/model/versions.h"
#include "plugin/commands/commands.h"
#include "plugin/operator.h"

namespace etcdop::plugin {
namespace {

constexpr char kDefaultOperatorImage[] = "etcd-operator:dev";

std::string title_of(const Json& object) { return string_at(object, {"kind"}) + "/" + name_of(object); }

// At any depth, so that it finds those of Pods, Deployments, CronJobs and kinds that it has never heard of.
void find_pod_specs(const Json& json, std::vector<Json>& found) {
  if (at(json, {"containers"}).is_array()) return found.push_back(json);
  if (!json.is_structured()) return;
  for (const Json& part : json) find_pod_specs(part, found);
}

// The spec of the cluster that this object would have the operator run, if any.
Result<std::optional<api::ClusterSpec>> cluster_spec_in(const Json& object) {
  api::Findings findings;
  std::optional<api::ClusterSpec> spec;
  const Json& given = at(object, {key_in(object, "spec")});
  if (is_kind(object, "EtcdCluster")) spec = api::read_cluster_spec(given, findings);
  if (is_kind(object, "EtcdRestore")) {
    const std::string inner = api::read_restore_spec(given, findings).cluster_spec;
    if (!inner.empty() && findings.errors.empty()) spec = api::read_cluster_spec(Json::parse(inner), findings);
  }
  if (findings.errors.empty()) return spec;
  return fail(Code::Invalid, title_of(object) + ": " + join(findings.errors, "; "));
}

// The operator's flags in the manifests, then ours, which win.
Words operator_flags(const std::vector<Json>& manifests, const Arguments& arguments) {
  std::vector<Json> pod_specs;
  for (const Json& object : manifests) find_pod_specs(object, pod_specs);
  Words flags;
  for (const Json& pod_spec : pod_specs) flags.append_range(operator_command(pod_spec));
  for (const std::string flag :
       {"image-registry", "default-etcd-version", "upgrade-via", "launcher-image", "init-image"})
    for (const std::string& value : arguments.values(flag)) flags.push_back(join({"--" + flag, value}, "="));
  return flags;
}

Result<> images(const Arguments& arguments) {
  if (!arguments.has("filename")) return fail(Code::Invalid, "name the manifests with -f");
  const auto needed =
      TRY(read_manifests(arguments).and_then([&](const auto& manifests) { return images_for(manifests, arguments); }));
  if (needed.empty()) note("These manifests need no image.");
  std::string text;
  for (const Json& each : needed)
    text += (arguments.has("pairs") ? string_at(each, {"source"}) + " " : "") + string_at(each, {"image"}) + "\n";
  return print(arguments, {{"items", needed}}, text);
}

}  // namespace

Result<Json> images_for(const std::vector<Json>& manifests, const Arguments& arguments) {
  const Words flags = operator_flags(manifests, arguments);
  const auto options = TRY(controller::read_options(flags));
  const plan::Settings& settings = options.settings;
  const auto oldest = api::parse_version(arguments.value("upgrade-from"));
  if (!oldest && arguments.has("upgrade-from"))
    return fail(Code::Invalid, "--upgrade-from: give an etcd release, such as 3.3.15");

  std::map<std::string, Json> by_name;
  const auto need = [&](const std::string& source, const Json& user) {
    const std::string image = api::relocate_image(source, settings.images.registry);
    Json& entry = by_name.try_emplace(image, Json{{"image", image}, {"source", source}}).first->second;
    if (!std::ranges::contains(entry["neededBy"], Json(title_of(user)))) entry["neededBy"].push_back(title_of(user));
  };
  // Members get their launcher from the operator's image, so that is needed even where the operator is not listed.
  std::string launcher = options.launcher_image;
  if (launcher.empty() && (flags.empty() || !flags.front().ends_with("etcd-operator")))
    launcher = kDefaultOperatorImage;

  for (const Json& object : manifests) {
    std::vector<Json> pod_specs;
    find_pod_specs(object, pod_specs);
    for (const Json& pod_spec : pod_specs) {
      for (const char* list : {"initContainers", "containers"}) {
        for (const Json& container : at(pod_spec, {list}))
          if (const std::string image = string_at(container, {"image"}); !image.empty()) need(image, object);
      }
    }
    const auto spec = TRY(cluster_spec_in(object));
    if (!launcher.empty() && (spec || is_kind(object, "ExternalEtcd"))) need(launcher, object);
    if (!spec) continue;
    if (!options.init_image.empty()) need(options.init_image, object);
    const api::Version wanted = spec->version.value_or(settings.default_version);
    for (const api::Version& version : plan::upgrade_path(oldest.value_or(wanted), wanted, settings))
      need(api::etcd_image(*spec, version, {.digests = settings.images.digests}), object);
  }
  Json all = Json::array();
  for (auto& [name, entry] : by_name) all.push_back(std::move(entry));
  return all;
}

Command images_command() {
  return {.name = "images",
          .summary = "List the images that manifests need, with no cluster and no network",
          .description =
              "It covers etcd, the launcher and every container in them. If the operator's own manifest is among them, "
              "its flags count.",
          .flags = {kFilenameFlag,
                    kRecursiveFlag,
                    {"image-registry", "REGISTRY", "Name them as in this mirror, like the chart's imageRegistry"},
                    {"pairs", "", "Put each image's original name before it, for copying"},
                    {"launcher-image", "IMAGE",
                     std::string("The operator's image, if its manifest is not given [") + kDefaultOperatorImage + "]"},
                    {"init-image", "IMAGE", "As the operator's flag"},
                    {"default-etcd-version", "VERSION", "As the operator's flag"},
                    {"upgrade-from", "VERSION", "Add the versions that an upgrade from this one passes through"},
                    {"upgrade-via", "VERSIONS", "As the operator's flag"},
                    kOutputFlag},
          .examples = {"images -f cluster.yaml", "images -R -f manifests/ --image-registry mirror.example.com --pairs"},
          .run_offline = images};
}

}  // namespace etcdop::plugin
