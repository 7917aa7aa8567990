// `spec.commonMetadata`, which is patched onto objects as they are, so that a change of it restarts nothing.

#include <array>

#include "api/format.h"
#include "base/json.h"
#include "plan/model/names.h"
#include "plan/resources/manifests.h"
#include "plan/resources/resources.h"
#include "plan/safety/pdb.h"

namespace etcdop::plan {
namespace {

// Lists the keys that an object has been given, so that one that leaves the spec can leave the object.
constexpr char kCommonKeysAnnotation[] = "etcd.database.coreos.com/common";
constexpr char kSafeToEvictAnnotation[] = "cluster-autoscaler.kubernetes.io/safe-to-evict";
constexpr std::array kMetadataParts{std::pair("labels", &api::Metadata::labels),
                                    std::pair("annotations", &api::Metadata::annotations)};

// What an object has from a field of its own goes first.
api::Metadata without_keys_in(const Json& own, api::Metadata common) {
  for (const auto& [part, map] : kMetadataParts)
    std::erase_if(common.*map, [&](const auto& entry) { return at(own, {part}).contains(entry.first); });
  return common;
}

}  // namespace

api::Metadata common_metadata_of(const Json& object) {
  const Json& metadata = at(object, {"metadata"});
  const std::string listed = string_at(metadata, {"annotations", kCommonKeysAnnotation});
  if (listed.empty()) return {};
  const Json keys = api::decode_format(listed, kCommonKeysAnnotation).value_or(Json());
  api::Metadata common;
  for (const auto& [part, map] : kMetadataParts) {
    for (const std::string& key : api::strings_at(keys, part))
      if (at(metadata, {part}).contains(key)) (common.*map)[key] = string_at(metadata, {part, key});
  }
  return common;
}

Json common_metadata_patch(const api::Metadata& before, const api::Metadata& after) {
  Json patch = Json::object();
  if (before == after) return patch;
  Json keys;
  for (const auto& [part, map] : kMetadataParts) {
    for (const auto& [key, value] : before.*map) patch[part][key] = nullptr;
    for (const auto& [key, value] : after.*map) {
      patch[part][key] = value;
      keys[part].push_back(key);
    }
  }
  patch["annotations"][kCommonKeysAnnotation] = keys.is_null() ? Json() : Json(api::encode_format(keys));
  return patch;
}

Json with_common_metadata(Json manifest, const api::Metadata& common) {
  Json& metadata = manifest["metadata"];
  metadata.merge_patch(common_metadata_patch({}, without_keys_in(metadata, common)));
  return manifest;
}

api::Metadata common_metadata_for(const View& view, const MemberView& member) {
  api::Metadata common = view.spec.common;
  // cluster-autoscaler would otherwise keep the node for ever. Its evictions go through the PDB as a drain's do.
  if (member.restarts_in_place && guard_of(view).ours) common.annotations.emplace(kSafeToEvictAnnotation, "true");
  const std::string& policy = member.built_from->pod.json;
  const bool may_overlap = view.spec.common != api::Metadata{} || policy.contains(kSafeToEvictAnnotation);
  return may_overlap ? without_keys_in(Json::parse(policy), std::move(common)) : common;
}

void sync_common_metadata(const View& view, std::vector<Step>& steps) {
  using Kind = SetCommonMetadata::Kind;
  const Observed& observed = view.observed;
  const api::Metadata& common = view.spec.common;
  const auto sync = [&](Kind kind, const std::string& name, const api::Metadata& present, const api::Metadata& wanted) {
    if (present != wanted)
      steps.push_back({SetCommonMetadata{kind, name, present, wanted}, "updating labels and annotations of " + name});
  };
  for (const MemberView& member : view.members) {
    if (member.pod != nullptr && member.pod->owner == Owner::Us && !member.pod->terminating)
      sync(Kind::Pod, member.name, member.pod->common, common_metadata_for(view, member));
    if (member.pvc != nullptr && member.pvc->owner != Owner::Another && !member.pvc->terminating)
      sync(Kind::Pvc, member.name, member.pvc->common, common);
  }
  for (const Service& service : observed.services) {
    api::Metadata wanted = common;
    if (service.shape.name == client_service_name(observed.name))
      for (const auto& [key, value] : view.spec.service_annotations) wanted.annotations.erase(key);
    if (service.owner == Owner::Us) sync(Kind::Service, service.shape.name, service.common, wanted);
  }
  const auto sync_ours = [&](Kind kind, const auto& objects) {
    for (const auto& object : objects)
      if (object.owner == Owner::Us && !object.uid.empty()) sync(kind, object.name, object.common, common);
  };
  sync_ours(Kind::Pdb, observed.pdbs);
  sync_ours(Kind::NetworkPolicy, observed.network_policies);
  sync_ours(Kind::Certificate, observed.certificates);
  for (const auto& [name, present] : observed.own_secrets) sync(Kind::Secret, name, present, common);
}

}  // namespace etcdop::plan
