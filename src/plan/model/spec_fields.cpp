#include "plan/model/spec_fields.h"

#include "base/json.h"
#include "base/text.h"

namespace etcdop::plan {
namespace {

// Users' keys match in any letter case.
Json take_out(Json& object, const std::string& key) {
  Json value;
  for (auto entry = object.begin(); entry != object.end();) {
    const bool matches = lower_case(entry.key()) == lower_case(key);
    if (matches && !entry->is_null()) value = *entry;
    entry = matches ? object.erase(entry) : std::next(entry);
  }
  return value;
}

}  // namespace

std::string tls_value(const api::StaticTls& secrets) {
  Json tls;
  if (!secrets.peer_secret.empty()) tls["static"]["member"]["peerSecret"] = secrets.peer_secret;
  if (!secrets.server_secret.empty()) {
    tls["static"]["member"]["serverSecret"] = secrets.server_secret;
    tls["static"]["operatorSecret"] = secrets.operator_secret;
  }
  return to_text(tls);
}

std::string text_value(const std::string& text) { return text.empty() ? kUnset : to_text(Json(text)); }

std::string value_in(const api::ClusterSpec& spec, const std::string& field) {
  if (field == "size") return std::to_string(spec.size);
  if (field == kVersionField) return text_value(spec.version ? spec.version->text() : "");
  if (field == "repository") return text_value(spec.repository);
  if (field == "image") return text_value(spec.image);
  if (field == "service.type") return text_value(spec.service_type);
  if (field == "TLS" && spec.tls.cert_manager)
    return to_text({{"certManager", {{"issuerRef", spec.tls.cert_manager->issuer}}}});
  if (field == "TLS") return spec.tls.automatic ? R"({"auto":{}})" : tls_value(spec.tls.given);
  if (field == "advertiseClientURLs")
    return spec.advertise_client_urls.empty() ? kUnset : to_text(Json(spec.advertise_client_urls));
  return to_text(at(api::to_json(spec.pod), {field.substr(field.find('.') + 1)}));
}

Result<api::ClusterSpec> with_values(const api::ClusterSpec& spec, const Fields& values) {
  if (values.empty()) return spec;
  Json json = parse_json(spec.source).value_or(Json::object());
  for (const auto& [field, text] : values) {
    const std::vector<std::string> path = split(field, '.');
    Json* parent = &json;
    if (path.size() > 1) {
      Json section = take_out(json, path.front());
      if (!section.is_object()) section = Json::object();
      parent = &(json[path.front()] = std::move(section));
    }
    if (field == "pod.etcdEnv")
      for (const char* among_the_variables : {"etcd", "metrics"}) take_out(json, among_the_variables);
    if (field == kPvcField && text != kUnset) {
      take_out(*parent, "emptyDir");
      take_out(*parent, "inMemory");
    }
    take_out(*parent, path.back());
    if (Json value = parse_json(text).value_or(Json()); !value.is_null()) (*parent)[path.back()] = std::move(value);
  }
  api::Findings findings;
  api::ClusterSpec bent = api::read_stored_cluster_spec(json, findings);
  if (!findings.errors.empty()) return fail(Code::Invalid, join(findings.errors, "; "));
  return bent;
}

}  // namespace etcdop::plan
