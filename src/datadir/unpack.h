#pragma once

#include <filesystem>
#include <functional>

#include "base/result.h"

namespace etcdop::datadir {

// Runs `etcdutl snapshot restore` on a file that has no checksum.
using Etcdutl = std::function<Result<>(const std::filesystem::path& file)>;

// Makes the same data directory as `etcdutl` would, but the file `snapshot` itself becomes its database.
//
// etcdutl would copy the whole file to change a few entries. So it gets an excerpt with only those, and what it has
// made of them goes back into the snapshot.
Result<> unpack_in_place(const std::filesystem::path& snapshot, const std::filesystem::path& data_directory,
                         const Etcdutl& etcdutl);

}  // namespace etcdop::datadir
