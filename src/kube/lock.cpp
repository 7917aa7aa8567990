#include "kube/lock.h"

#include <algorithm>
#include <format>

#include "base/json.h"
#include "base/log.h"

namespace etcdop::kube {
namespace {

constexpr const char* kLeaderAnnotation = "control-plane.alpha.kubernetes.io/leader";

Json parse_record(const std::string& text) { return parse_json(text).value_or(Json()); }
std::string holder_in(const Json& record) { return string_at(record, {"holderIdentity"}); }

}  // namespace

std::string Lock::record_in(const Json& object) const {
  if (!is_lease()) return string_at(object, {"metadata", "annotations", kLeaderAnnotation});
  return object.contains("spec") ? to_text(object["spec"]) : "";
}

void Lock::set_holder(Json& object, const Json& before, const std::string& holder, Duration lease) const {
  std::string now = format_time(wall_time());
  // A Lease takes only times with microseconds.
  if (is_lease()) now.replace(now.size() - 1, 1, std::format(".{:06}Z", wall_time().time_since_epoch() % 1s / 1us));
  const bool renews = before.is_object() && holder_in(before) == holder;
  const bool changes_hands = before.is_object() && !renews && !holder.empty();
  const char* transitions = is_lease() ? "leaseTransitions" : "leaderTransitions";
  const Json record{{"holderIdentity", holder},
                    {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(lease).count()},
                    {"acquireTime", renews ? at(before, {"acquireTime"}) : Json(now)},
                    {"renewTime", now},
                    {transitions, integer_at(before, {transitions}) + (changes_hands ? 1 : 0)}};
  if (is_lease())
    object["spec"] = record;
  else
    object["metadata"]["annotations"][kLeaderAnnotation] = to_text(record);
}

Result<bool> Lock::is_free(const Client& client) {
  if (is_ours_) return true;
  auto object = client.get(resource_, claim_.ns, claim_.name);
  if (failed_with(object, Code::NotFound))
    object = Json{{"apiVersion", api_version()}, {"kind", kind()}, {"metadata", {{"name", claim_.name}}}};
  RETURN_IF_ERROR(object);
  object_ = to_text(*object);

  // A lock that vanished under a live holder stays that holder's for the rest of its lease.
  if (const std::string text = record_in(*object); !text.empty() && text != seen_record_) {
    const std::string holder = holder_in(parse_record(text));
    if (holder != holder_in(parse_record(seen_record_)) && !holder.empty() && holder != claim_.identity)
      log::info("another process leads", {{"lock", claim_.name}, {"kind", kind()}, {"leader", holder}});
    seen_record_ = text;
    seen_at_ = Clock::now();
  }
  // The holder's clock means nothing here: its lease runs from when we last saw the record change.
  const Json record = parse_record(seen_record_);
  const Duration lease =
      std::max<Duration>(claim_.lease, std::chrono::seconds(integer_at(record, {"leaseDurationSeconds"})));
  return seen_record_.empty() || (record.is_object() && holder_in(record).empty()) ||
         holder_in(record) == claim_.identity || Clock::now() >= seen_at_ + lease;
}

Result<> Lock::take(const Client& client) {
  is_ours_ = false;
  Json object = Json::parse(object_);
  set_holder(object, parse_record(seen_record_), claim_.identity, claim_.lease);
  const bool exists = object["metadata"].contains("resourceVersion");
  const auto stored = TRY(exists ? client.replace(resource_, claim_.ns, claim_.name, object)
                                 : client.create(resource_, claim_.ns, object));
  seen_record_ = record_in(stored);
  object_ = to_text(stored);
  is_ours_ = true;
  return {};
}

Result<> Lock::release(const Client& client) const {
  Result<Json> stored;
  // A renewal that the stop cut short may still land between our read and our write.
  for (int attempt = 0; attempt < 2; ++attempt) {
    auto object = client.get(resource_, claim_.ns, claim_.name);
    if (failed_with(object, Code::NotFound) || failed_with(object, Code::Forbidden)) return {};
    RETURN_IF_ERROR(object);
    const Json record = parse_record(record_in(*object));
    if (holder_in(record) != claim_.identity) return {};
    set_holder(*object, record, "", 1s);
    stored = client.replace(resource_, claim_.ns, claim_.name, *object);
    if (!failed_with(stored, Code::Conflict)) break;
  }
  return without_value(stored);
}

std::string Lock::uid() const { return string_at(Json::parse(object_), {"metadata", "uid"}); }

}  // namespace etcdop::kube
