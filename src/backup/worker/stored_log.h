#pragma once

#include "backup/worker/catalog.h"

// What the store shows of the change log that a worker is writing.
namespace etcdop::backup {

// Whether `snapshot` is there and opens, and the log goes on without a gap as far as the task's location reports.
// `sizes` has the keys whose sizes are known.
Result<> check_chain(const Work& work, const Catalog& catalog, const std::string& snapshot,
                     const std::map<std::string, std::int64_t>& sizes);

// Takes the state's `from`, `from_revision` and `earlier` from what is stored.
Result<> note_extent(const Work& work, const Catalog& catalog, LogState& state);

}  // namespace etcdop::backup
