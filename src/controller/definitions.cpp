#include "controller/definitions.h"

#include <algorithm>
#include <vector>

#include "api/names.h"

namespace etcdop::controller {

Result<> create_definition(const kube::Client& kube, kube::Resource resource) {
  const std::vector<std::string_view> definitions{
#include "definitions.inc"
  };
  const std::string name_line = "name: " + std::string(resource.plural) + "." + api::kGroup;
  const auto found = std::ranges::find_if(definitions, [&](std::string_view text) { return text.contains(name_line); });
  invariant(found != definitions.end(), "every kind has a CRD");
  const auto created = kube.send({"POST", kube::kDefinitions.path(""), std::string(*found), "application/yaml"});
  if (created || created.error().code == Code::AlreadyExists) return {};
  return fail(created.error());
}

}  // namespace etcdop::controller
