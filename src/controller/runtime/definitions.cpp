#include "controller/runtime/platform.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "api/names.h"
#include "base/json.h"

namespace etcdop::controller {

namespace {

constexpr Duration kEstablishingTime = 30s;

bool is_established(const Json& definition) {
  return std::ranges::any_of(at(definition, {"status", "conditions"}), [](const Json& condition) {
    return string_at(condition, {"type"}) == "Established" && string_at(condition, {"status"}) == "True";
  });
}

Result<> await_established(const kube::Client& kube, const std::string& name) {
  for (const Time deadline = wall_time() + kEstablishingTime; wall_time() < deadline;
       std::this_thread::sleep_for(100ms)) {
    const auto definition = TRY(kube.get(kube::kDefinitions, "", name));
    if (is_established(definition)) return {};
  }
  return fail(Code::NotReady, "Kubernetes has not established " + name + "; its status says why");
}

}  // namespace

Result<> create_definition(const kube::Client& kube, kube::Resource resource) {
  const std::vector<std::string_view> definitions{
#include "definitions.inc"
  };
  const std::string name = std::string(resource.plural) + "." + api::kGroup;
  const auto found =
      std::ranges::find_if(definitions, [&](std::string_view text) { return text.contains("name: " + name); });
  invariant(found != definitions.end(), "every kind has a CRD");
  const auto created = kube.send({"POST", kube::kDefinitions.path(""), std::string(*found), "application/yaml"});
  if (created || created.error().code == Code::AlreadyExists) return await_established(kube, name);
  return fail(created.error());
}

}  // namespace etcdop::controller
