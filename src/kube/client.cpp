#include "kube/client.h"

#include <format>

#include "base/json.h"
#include "base/text.h"
#include "kube/decode.h"
#include "kube/transport.h"

namespace etcdop::kube {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view kPageSize = "100";
constexpr const char* kMergePatch = "application/merge-patch+json";
constexpr int kMostReadAttempts = 4;

Code code_of(long status, std::string_view reason) {
  static const std::map<long, Code> codes{
      {401, Code::Unauthenticated}, {403, Code::Forbidden},   {404, Code::NotFound},
      {405, Code::Unsupported},     {408, Code::Unavailable}, {409, Code::Conflict},
      {410, Code::Expired},         {415, Code::Unsupported}, {429, Code::NotReady}};
  if (status == 409 && reason == "AlreadyExists") return Code::AlreadyExists;
  return codes.contains(status) ? codes.at(status) : status / 100 == 4 ? Code::Invalid : Code::Unavailable;
}

std::string describe(const Request& request) {
  return std::format("{} {}", request.method, request.path.substr(0, request.path.find('?')));
}

// How long to wait before sending `request` again, if that is of use and safe.
std::optional<Duration> retry_delay(const Request& request, const Result<web::Response>& response, int failures) {
  const Duration delay = backoff(failures, 50ms, 2s);
  if (response && response->status == 429) {
    // A refused eviction is an answer, not a sign of load.
    if (request.path.ends_with("/eviction")) return std::nullopt;
    return std::max(delay, response->retry_after.value_or(0ms));
  }
  if (request.method != "GET" || failures >= kMostReadAttempts) return std::nullopt;
  if (response && response->status >= 500) return std::max(delay, response->retry_after.value_or(0ms));
  if (failed_with(response, Code::Unavailable)) return delay;
  return std::nullopt;
}

Result<Json> to_object(const Result<std::string>& body) { return body.and_then(decode_object); }

// An empty name would address the whole collection.
Result<std::string> send_to_object(const Client& client, std::string_view name, const Request& request) {
  if (name.empty() || name == "." || name == "..")
    return fail(Code::Invalid, std::format("{}: \"{}\" is not an object's name", describe(request), name));
  return client.send(request);
}

}  // namespace

Error api_error(long status, std::string_view body) {
  constexpr std::size_t kLongestQuote = 200;
  const Json json = parse_json(body).value_or(Json());
  std::string message = string_at(json, {"message"});
  if (message.empty()) message = std::format("status {} {}", status, trim(body).substr(0, kLongestQuote));
  return {code_of(status, string_at(json, {"reason"})), std::string(trim(message))};
}

Client::Client(Config config) : transport_(std::make_shared<Transport>(std::move(config))) {}

const Config& Client::config() const { return transport_->config(); }

Client Client::with_timeout(Duration timeout) const {
  Client copy = *this;
  copy.timeout_ = timeout;
  return copy;
}

Client Client::with_stop(std::stop_token stop) const {
  Client copy = *this;
  copy.stop_ = std::move(stop);
  return copy;
}

Result<std::string> Client::send(const Request& request) const {
  const auto deadline = Clock::now() + timeout_;
  for (int failures = 1;; ++failures) {
    auto response = transport_->perform(request, std::chrono::ceil<Duration>(deadline - Clock::now()), stop_);
    if (response && response->status / 100 == 2) return std::move(response->body);
    const auto delay = retry_delay(request, response, failures);
    if (delay && Clock::now() + *delay < deadline && pause_for(*delay, stop_)) continue;
    return fail(response ? api_error(response->status, response->body) : response.error().during(describe(request)));
  }
}

Result<> Client::stream(std::string path, Duration stall_timeout, const web::LineReceiver& receive) const {
  const Request request{.path = std::move(path)};
  const auto response = TRY(during(describe(request), transport_->perform(request, stall_timeout, stop_, receive)));
  if (response.status == 200) return {};
  if (response.retry_after) pause_for(std::min(*response.retry_after, stall_timeout), stop_);
  return fail(api_error(response.status, response.body));
}

Result<Json> Client::get_path(std::string path) const { return to_object(send({.path = std::move(path)})); }

Result<Json> Client::get(Resource resource, std::string_view ns, std::string_view name) const {
  return to_object(send_to_object(*this, name, {.path = resource.path(ns, name)}));
}

Result<std::string> Client::list(Resource resource, std::string_view ns, const Selector& selector,
                                 const std::function<void(const Json& item)>& receive) const {
  std::string next;
  while (true) {
    const auto body = TRY(send({.path = with_query(resource.path(ns), {{"labelSelector", selector.labels},
                                                                       {"fieldSelector", selector.fields},
                                                                       {"limit", kPageSize},
                                                                       {"continue", next}})}));
    const auto page = TRY(decode_list(body, receive));
    next = string_at(page, {"metadata", "continue"});
    if (next.empty()) return string_at(page, {"metadata", "resourceVersion"});
  }
}

Result<Json> Client::create(Resource resource, std::string_view ns, const Json& object) const {
  return to_object(send({"POST", resource.path(ns), to_text(object)}));
}

Result<Json> Client::replace(Resource resource, std::string_view ns, std::string_view name, const Json& object) const {
  return to_object(send_to_object(*this, name, {"PUT", resource.path(ns, name), to_text(object)}));
}

Result<Json> Client::patch(Resource resource, std::string_view ns, std::string_view name, const Json& patch) const {
  return to_object(send_to_object(*this, name, {"PATCH", resource.path(ns, name), to_text(patch), kMergePatch}));
}

Result<Json> Client::patch_status(Resource resource, std::string_view ns, std::string_view name,
                                  const Json& patch) const {
  return to_object(
      send_to_object(*this, name, {"PATCH", resource.path(ns, name) + "/status", to_text(patch), kMergePatch}));
}

Result<Json> Client::strategic_patch(Resource resource, std::string_view ns, std::string_view name,
                                     const Json& patch) const {
  return to_object(send_to_object(
      *this, name, {"PATCH", resource.path(ns, name), to_text(patch), "application/strategic-merge-patch+json"}));
}

Result<> Client::remove(Resource resource, std::string_view ns, std::string_view name,
                        const DeleteOptions& options) const {
  Json body = {{"apiVersion", "v1"}, {"kind", "DeleteOptions"}};
  if (!options.uid.empty()) body["preconditions"]["uid"] = options.uid;
  if (!options.resource_version.empty()) body["preconditions"]["resourceVersion"] = options.resource_version;
  if (options.grace_seconds) body["gracePeriodSeconds"] = *options.grace_seconds;
  return without_value(send_to_object(*this, name, {"DELETE", resource.path(ns, name), to_text(body)}));
}

}  // namespace etcdop::kube
