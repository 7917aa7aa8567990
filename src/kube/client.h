#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "base/result.h"
#include "base/time.h"
#include "kube/config.h"
#include "kube/resource.h"

namespace etcdop::kube {

struct DeleteOptions {
  // Preconditions, unless empty. One that fails is a Conflict.
  std::string uid;
  std::string resource_version;
  std::optional<std::int64_t> grace_seconds;
};

struct Request {
  std::string method = "GET";
  std::string path;  // with any query
  std::string body;
  std::string content_type = "application/json";
};

class Transport;

// Calls to the API server. Cheap to copy, and safe to share between threads; copies share their connections.
//
// Each call ends within the timeout. Until then it is repeated when the server is busy (429, after its Retry-After),
// and a read also a few times when the server fails. Errors carry the server's message:
//   400, 422 Invalid    401 Unauthenticated    403 Forbidden    404 NotFound    405, 415 Unsupported
//   409 AlreadyExists or Conflict    410 Expired    429 NotReady    5xx and no answer Unavailable
class Client {
 public:
  explicit Client(Config config);

  [[nodiscard]] const Config& config() const;
  // The timeout is 15 s unless changed.
  [[nodiscard]] Client with_timeout(Duration timeout) const;
  // Calls end at once, as Unavailable, when `stop` is requested.
  [[nodiscard]] Client with_stop(std::stop_token stop) const;

  [[nodiscard]] Result<Json> get(Resource resource, std::string_view ns, std::string_view name) const;
  // Fetches page after page, each with its own timeout, and returns the list's resourceVersion.
  // Items of built-in kinds have no `kind` or `apiVersion`. After a failure, `receive` may have seen some of them.
  [[nodiscard]] Result<std::string> list(Resource resource, std::string_view ns, const Selector& selector,
                                         const std::function<void(const Json& item)>& receive) const;

  // These return the object as stored. A metadata.resourceVersion in `object` or `patch` is a precondition.
  [[nodiscard]] Result<Json> create(Resource resource, std::string_view ns, const Json& object) const;
  [[nodiscard]] Result<Json> replace(Resource resource, std::string_view ns, std::string_view name,
                                     const Json& object) const;
  // A JSON merge patch: null deletes a key, and a list replaces the old one.
  [[nodiscard]] Result<Json> patch(Resource resource, std::string_view ns, std::string_view name,
                                   const Json& patch) const;
  // The same for the status subresource. NotFound also when the kind has none.
  [[nodiscard]] Result<Json> patch_status(Resource resource, std::string_view ns, std::string_view name,
                                          const Json& patch) const;
  // For built-in kinds: lists such as a pod's containers are merged by name.
  [[nodiscard]] Result<Json> strategic_patch(Resource resource, std::string_view ns, std::string_view name,
                                             const Json& patch) const;
  [[nodiscard]] Result<> remove(Resource resource, std::string_view ns, std::string_view name,
                                const DeleteOptions& options = {}) const;

  // Any path, such as "/apis/policy/v1".
  [[nodiscard]] Result<Json> get_path(std::string path) const;
  // Any request, such as for a pod's log or its eviction. Returns the response's body.
  [[nodiscard]] Result<std::string> send(const Request& request) const;
  // A GET whose response is handed over line by line, until it ends or `receive` fails. It is never repeated, has no
  // overall timeout, and is Unavailable when nothing arrives for `stall_timeout`.
  [[nodiscard]] Result<> stream(std::string path, Duration stall_timeout,
                                const std::function<Result<>(std::string_view line)>& receive) const;

 private:
  std::shared_ptr<Transport> transport_;
  Duration timeout_ = 15s;
  std::stop_token stop_;
};

// The body of a plain HTTP GET, of at most 1 MiB. It uses no proxy and follows no redirect.
// 404 is NotFound; no answer in time, and any other status but 200, is Unavailable.
Result<std::string> http_get(std::string_view address, int port, std::string_view path, Duration timeout);
// The same for a POST of plain text.
Result<std::string> http_post(std::string_view address, int port, std::string_view path, std::string_view body,
                              Duration timeout);

}  // namespace etcdop::kube
