#pragma once

#include <chrono>
#include <string>

#include "kube/client.h"

namespace etcdop::kube {

// One object that says who leads: a Lease, or Endpoints with the same record in an annotation.
class Lock {
 public:
  struct Claim {
    std::string ns;
    std::string name;
    std::string identity;
    Duration lease{};
  };

  Lock(Resource resource, Claim claim) : resource_(resource), claim_(std::move(claim)) {}

  // Whether no other holds it. What we last wrote is taken as current, since `take` fails if it is not.
  Result<bool> is_free(const Client& client);
  // Takes or renews it, as `is_free` last saw it.
  Result<> take(const Client& client);
  [[nodiscard]] Result<> release(const Client& client) const;

  [[nodiscard]] bool is_ours() const { return is_ours_; }
  [[nodiscard]] const char* kind() const { return is_lease() ? "Lease" : "Endpoints"; }
  [[nodiscard]] std::string_view api_version() const { return resource_.api_version; }
  [[nodiscard]] std::string uid() const;

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_lease() const { return resource_.plural == kLeases.plural; }
  [[nodiscard]] std::string record_in(const Json& object) const;
  void set_holder(Json& object, const Json& before, const std::string& holder, Duration lease) const;

  Resource resource_;
  Claim claim_;
  std::string object_;    // JSON
  bool is_ours_ = false;  // `object_` is what we wrote
  std::string seen_record_;
  Clock::time_point seen_at_;
};

}  // namespace etcdop::kube
