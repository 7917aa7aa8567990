#pragma once

#include "api/backup_status.h"
#include "plan/model/view.h"

// What is particular to a restore of a key prefix.
namespace etcdop::plan::restore {

// Those that it can write through. NotReady unless the cluster serves.
Result<std::vector<std::string>> writable_members(const View& view);

// What it has done, for a person. Keys are left out, since whoever can read a status need not be able to read them.
std::string in_words(const api::KeyCounts& counts, std::int64_t unchanged_since);

}  // namespace etcdop::plan::restore
