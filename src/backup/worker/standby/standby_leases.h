#pragma once

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// Keeps a standby's leases as its source's are. Only one with no keys is ever revoked, so this takes no revision.
class StandbyLeases {
 public:
  static Result<StandbyLeases> open(etcd::Client standby);

  // Before a put that names it.
  Result<> provide(etcd::LeaseId id, const Lifetimes& logged);
  Result<> apply(const LeaseUpdate& update);

 private:
  explicit StandbyLeases(etcd::Client standby) : client_(std::move(standby)) {}
  Result<> revoke_if_unused(etcd::LeaseId id);

  etcd::Client client_;
  Lifetimes granted_;  // each with the lifetime in the source that it was last checked against, or zero
};

}  // namespace etcdop::backup
