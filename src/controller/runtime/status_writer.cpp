#include "controller/runtime/status_writer.h"

#include "base/json.h"
#include "base/log.h"

namespace etcdop::controller {
namespace {

Json with_generation(Json status, std::int64_t generation) {
  status["observedGeneration"] = generation;
  return status;
}

}  // namespace

Json merge_patch_between(const Json& from, const Json& to) {
  if (!from.is_object() || !to.is_object()) return to;
  Json patch = Json::object();
  for (const auto& [key, value] : from.items())
    if (!to.contains(key)) patch[key] = nullptr;
  for (const auto& [key, value] : to.items())
    if (at(from, {key}) != value) patch[key] = merge_patch_between(at(from, {key}), value);
  return patch;
}

bool StatusWriter::differs(const Object& object, const Json& stored, const Json& status) const {
  if (way_ == Way::None && wall_time() < retry_at_.load()) return false;
  return stored != (way_ == Way::WholeObject ? status : with_generation(status, object.generation));
}

Result<> StatusWriter::write(const Object& object, Json& stored, const Json& status) {
  if (!differs(object, stored, status)) return {};
  const auto patch_to = [&](const Json& wanted) {
    return Json{{"metadata", {{"uid", object.uid}}}, {"status", merge_patch_between(stored, wanted)}};
  };
  // Always tried first, since the CRD can be upgraded under a running operator.
  const auto& [ns, name] = object.key;
  const auto patched = kube_.patch_status(resource_, ns, name, patch_to(with_generation(status, object.generation)));
  if (patched) {
    way_ = Way::Subresource;
    stored = with_generation(status, object.generation);
    return {};
  }
  if (patched.error().code != Code::NotFound && patched.error().code != Code::Forbidden) return fail(patched.error());

  const auto whole = TRY(kube_.patch(resource_, ns, name, patch_to(status)));
  stored = status;
  // Where there is a subresource, the API server drops this status without a word.
  const Way way = at(whole, {"status"}) == status ? Way::WholeObject : Way::None;
  retry_at_ = wall_time() + 1min;
  if (way_.exchange(way) != way && way == Way::None) {
    log::warning("status is not being written; to turn it on, let the operator patch " + std::string(resource_.plural) +
                 "/status");
  }
  return {};
}

}  // namespace etcdop::controller
