#pragma once

#include <atomic>

#include "base/json_fwd.h"
#include "controller/runtime/work_queue.h"
#include "kube/client.h"

namespace etcdop::controller {

// Writes the status of one kind, under our CRD or one with no status subresource. Safe to share between threads.
class StatusWriter {
 public:
  StatusWriter(kube::Client kube, kube::Resource resource) : kube_(std::move(kube)), resource_(resource) {}

  struct Object {
    Key key;
    std::string uid;
    std::int64_t generation = 0;
  };

  // Whether writing `status` would change `stored`.
  [[nodiscard]] bool differs(const Object& object, const Json& stored, const Json& status) const;
  // Does nothing unless it differs, and updates `stored`. Adds observedGeneration where the CRD lets it mean something.
  Result<> write(const Object& object, Json& stored, const Json& status);

 private:
  enum class Way { Subresource, WholeObject, None };

  kube::Client kube_;
  kube::Resource resource_;
  std::atomic<Way> way_ = Way::Subresource;
  std::atomic<Time> retry_at_;  // while there is no way
};

// The JSON merge patch that turns `from` into `to`.
Json merge_patch_between(const Json& from, const Json& to);

}  // namespace etcdop::controller
