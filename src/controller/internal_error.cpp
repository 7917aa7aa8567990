#include "controller/internal_error.h"

#include "base/json.h"
#include "base/log.h"
#include "controller/metrics.h"

namespace etcdop::controller {
namespace {

constexpr Metrics::Name kErrors{"etcd_operator_internal_errors_total", "Reconciles that a fault in the operator ended"};

}  // namespace

void export_internal_errors(Metrics& metrics, kube::Resource resource) {
  metrics.count(kErrors, {{"resource", std::string(resource.plural)}}, 0);
}

std::vector<api::Condition> report_internal_error(const Context& context, StatusWriter& writer, kube::Resource resource,
                                                  const Key& key, const Error& error) {
  context.metrics.count(kErrors, {{"resource", std::string(resource.plural)}});

  const std::string message = "please report this fault in the operator: " + error.message;
  std::vector<api::Condition> conditions{{"Degraded", true, kInternalError, message}};
  const auto object = context.kube.get(resource, key.ns, key.name);
  if (!object || !context.may_act()) return conditions;
  const Json& stored = at(*object, {"status"});
  for (const Json& old : at(stored, {"conditions"})) {
    const std::string type = string_at(old, {"type"});
    if (!type.empty() && type != "Degraded")
      conditions.push_back({.type = type, .reason = kInternalError, .unknown = true});
  }
  Json status = stored.is_object() ? stored : Json::object();
  status["conditions"] = api::conditions_to_json(conditions, at(stored, {"conditions"}), wall_time());
  if (status == stored) return conditions;

  const std::string uid = string_at(*object, {"metadata", "uid"});
  context.events.warning({api::kApiVersion, string_at(*object, {"kind"}), key.ns, key.name, uid}, kInternalError,
                         message);
  if (const auto written = writer.write({key, uid, integer_at(*object, {"metadata", "generation"})}, stored, status);
      !written)
    log::warning("cannot write a status", {{"object", key.text()}, {"error", written.error().message}});
  return conditions;
}

}  // namespace etcdop::controller
