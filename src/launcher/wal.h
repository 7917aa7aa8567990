#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace etcdop::launcher {

// Oldest first.
std::vector<std::filesystem::path> wal_files(const std::filesystem::path& data);

// Deletes the oldest files of the write-ahead log, down to `most_files`, as far as the running etcd has finished with
// them. etcd does so only every 30 s, which is long enough to fill a small volume.
void purge_wal(const std::filesystem::path& data, std::int64_t most_files);

}  // namespace etcdop::launcher
