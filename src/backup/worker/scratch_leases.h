#pragma once

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// For a lease that the source had ended before anyone could ask about it.
inline constexpr std::chrono::seconds kLifetimeIfEnded = 60s;
// For one that could not be asked about. Keys that stay too long do less harm than keys that vanish.
inline constexpr std::chrono::seconds kLeastLifetimeIfUnknown = 24h;

// Gives a scratch etcd the leases that a replay names, and works out what each should have once that is over.
class ScratchLeases {
 public:
  // `scratch` has `leases`.
  ScratchLeases(etcd::Client scratch, const Lifetimes& leases);

  // Before a put of this revision.
  Result<> provide(etcd::LeaseId id, std::int64_t revision, const Lifetimes& logged);
  // For an update that is of no later revision than the database.
  void apply(const LeaseUpdate& update);
  [[nodiscard]] Lifetimes lifetimes() const;

 private:
  struct Lease {
    std::optional<std::chrono::seconds> lifetime;  // no value if nothing is known of it
    std::int64_t last_named = 0;                   // by a put of this revision
    bool is_granted = false;                       // in the scratch etcd
    bool has_ended = false;
  };

  etcd::Client client_;
  std::map<etcd::LeaseId, Lease> leases_;
};

}  // namespace etcdop::backup
