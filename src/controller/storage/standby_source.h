#pragma once

#include "api/standby.h"
#include "controller/storage/location.h"
#include "plan/model/observed.h"

// Turns `spec.standby` into what a worker needs.
namespace etcdop::controller {

// A source that is a running etcd.
struct LiveSource {
  etcd::Target donor;  // a follower, if one is in touch with a quorum
  protocol::Lineage lineage;
  std::int64_t revision = 0;
};
// One in another namespace has to name `standby` in an annotation.
Result<std::vector<etcd::Target>> members_of_source(const Context& context, const Key& standby,
                                                    const api::StandbySource& source);
Result<LiveSource> look_at_source(const Context& context, const Key& standby, const api::StandbySource& source);

Result<protocol::Location> locate_stored_source(const Context& context, const BackupOptions& options,
                                                const plan::Observed& standby, const api::StandbySource& source);

}  // namespace etcdop::controller
