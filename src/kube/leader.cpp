#include "kube/leader.h"

#include "base/json.h"
#include "base/log.h"

namespace etcdop::kube {
namespace {

constexpr const char* kAnnotation = "control-plane.alpha.kubernetes.io/leader";
constexpr Duration kReleaseTimeout = 2s;

std::string record_text(const Json& lock) { return string_at(lock, {"metadata", "annotations", kAnnotation}); }

// The record that makes `holder` the leader, after `before`.
std::string next_record(const Json& before, const std::string& holder, Duration lease) {
  const std::string now = format_time(wall_time());
  const bool renews = before.is_object() && string_at(before, {"holderIdentity"}) == holder;
  const bool changes_hands = before.is_object() && !renews && !holder.empty();
  return to_text({{"holderIdentity", holder},
                  {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(lease).count()},
                  {"acquireTime", renews ? string_at(before, {"acquireTime"}) : now},
                  {"renewTime", now},
                  {"leaderTransitions", integer_at(before, {"leaderTransitions"}) + (changes_hands ? 1 : 0)}});
}

}  // namespace

LeaderElection::LeaderElection(Client client, EventRecorder& events, Options options, Handlers handlers)
    : client_(std::move(client)),
      events_(events),
      options_(std::move(options)),
      handlers_(std::move(handlers)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool LeaderElection::holds() const { return Clock::now() < held_until_.load(); }

void LeaderElection::run(const std::stop_token& stop) {
  if (acquire(stop)) {
    log::info("became the leader", {{"lock", options_.name}});
    events_.normal({"v1", "Endpoints", options_.ns, options_.name, lock_uid_}, "LeaderElection",
                   options_.identity + " became leader");
    if (handlers_.won) handlers_.won();
    keep(stop);
  }
  held_until_ = Clock::time_point();
  if (!stop.stop_requested()) {
    // Our calls may still be under way, so a successor has to wait out the lease.
    log::error("lost the leadership", {{"lock", options_.name}});
    if (handlers_.lost) handlers_.lost();
  } else if (const auto released = release(); !released) {
    log::warning("cannot release the lock", {{"lock", options_.name}, {"error", released.error().message}});
  }
}

bool LeaderElection::acquire(const std::stop_token& stop) {
  std::string last_complaint;
  do {
    const auto started = Clock::now();
    const auto claimed = claim(client_.with_stop(stop).with_timeout(options_.renew_deadline / 2));
    if (claimed && *claimed) {
      held_until_ = started + options_.renew_deadline;
      if (holds()) return true;
    }
    const bool lost_a_race = failed_with(claimed, Code::Conflict) || failed_with(claimed, Code::AlreadyExists);
    if (!claimed && !lost_a_race && !stop.stop_requested() && claimed.error().message != last_complaint) {
      last_complaint = claimed.error().message;
      log::warning("cannot take the lock", {{"lock", options_.name}, {"error", last_complaint}});
    }
  } while (pause_for(options_.retry, stop));
  return false;
}

void LeaderElection::keep(const std::stop_token& stop) {
  const auto left = [this] { return std::chrono::ceil<Duration>(held_until_.load() - Clock::now()); };
  while (pause_for(std::min(options_.retry, left()), stop) && holds()) {
    // Rivals count from when they see the write, which is after this.
    const auto started = Clock::now();
    // One hung connection must leave time to try another.
    const auto claimed = claim(client_.with_stop(stop).with_timeout(std::min(left(), options_.renew_deadline / 3)));
    if (!holds() || (claimed && !*claimed)) return;
    if (claimed)
      held_until_ = started + options_.renew_deadline;
    else if (!stop.stop_requested())
      log::warning("cannot renew the lock", {{"lock", options_.name}, {"error", claimed.error().message}});
  }
}

// Takes or renews the lock. False means that another holds it.
Result<bool> LeaderElection::claim(const Client& client) {
  // What we last wrote is nearly always current, and its resourceVersion tells when it is not.
  if (const std::string written = std::exchange(written_lock_, ""); !written.empty()) {
    auto renewed = claim(client, Json::parse(written));
    if (!failed_with(renewed, Code::Conflict) && !failed_with(renewed, Code::NotFound)) return renewed;
  }
  return claim(client, client.get(kEndpoints, options_.ns, options_.name));
}

Result<bool> LeaderElection::claim(const Client& client, Result<Json> lock) {
  const bool exists = !failed_with(lock, Code::NotFound);
  if (!exists) lock = Json{{"apiVersion", "v1"}, {"kind", "Endpoints"}, {"metadata", {{"name", options_.name}}}};
  RETURN_IF_ERROR(lock);

  // A lock that vanished under a live holder stays that holder's for the rest of its lease.
  if (const std::string text = record_text(*lock); !text.empty() && text != seen_record_) {
    const std::string holder = string_at(parse_json(text).value_or(Json()), {"holderIdentity"});
    const std::string previous = string_at(parse_json(seen_record_).value_or(Json()), {"holderIdentity"});
    if (holder != previous && !holder.empty() && holder != options_.identity)
      log::info("another process leads", {{"lock", options_.name}, {"leader", holder}});
    seen_record_ = text;
    seen_at_ = Clock::now();
  }
  // The holder's clock means nothing here: its lease runs from when we last saw the record change.
  const Json record = parse_json(seen_record_).value_or(Json());
  const std::string holder = string_at(record, {"holderIdentity"});
  const bool is_free = seen_record_.empty() || (record.is_object() && holder.empty());
  const Duration lease =
      std::max<Duration>(options_.lease, std::chrono::seconds(integer_at(record, {"leaseDurationSeconds"})));
  if (!is_free && holder != options_.identity && Clock::now() < seen_at_ + lease) return false;

  (*lock)["metadata"]["annotations"][kAnnotation] = next_record(record, options_.identity, options_.lease);
  const auto stored = TRY(exists ? client.replace(kEndpoints, options_.ns, options_.name, *lock)
                                 : client.create(kEndpoints, options_.ns, *lock));
  lock_uid_ = string_at(stored, {"metadata", "uid"});
  seen_record_ = record_text(stored);
  written_lock_ = to_text(stored);
  return true;
}

Result<> LeaderElection::release() {
  const Client client = client_.with_stop({}).with_timeout(kReleaseTimeout);
  Result<Json> stored;
  // A renewal that the stop cut short may still land between our read and our write.
  for (int attempt = 0; attempt < 2; ++attempt) {
    auto lock = client.get(kEndpoints, options_.ns, options_.name);
    if (failed_with(lock, Code::NotFound)) return {};
    RETURN_IF_ERROR(lock);
    const Json record = parse_json(record_text(*lock)).value_or(Json());
    if (string_at(record, {"holderIdentity"}) != options_.identity) return {};
    (*lock)["metadata"]["annotations"][kAnnotation] = next_record(record, "", 1s);
    stored = client.replace(kEndpoints, options_.ns, options_.name, *lock);
    if (!failed_with(stored, Code::Conflict)) break;
  }
  RETURN_IF_ERROR(stored);
  return {};
}

}  // namespace etcdop::kube
