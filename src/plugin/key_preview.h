#pragma once

#include "plugin/session.h"

namespace etcdop::plugin {

// Shows what the EtcdRestore of a key prefix with this spec would write. Returns the revision of the cluster that it
// was compared with, or no value if there is nothing to write.
Result<std::optional<std::int64_t>> preview_keys(const Session& session, const Json& restore_spec);

}  // namespace etcdop::plugin
