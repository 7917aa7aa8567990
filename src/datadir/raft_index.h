#pragma once

#include <cstdint>
#include <filesystem>

#include "base/result.h"

namespace etcdop::datadir {

// Makes a data directory that etcdutl has just unpacked go on from raft index `index`, where it would start near zero.
//
// A login token ends in the raft index at which it was issued, and etcd holds each request until it has reached that
// index. So a client with a token from before the restore would hang, where it should be told to log in again.
//
// The files are left as those of a member that has received a snapshot at `index`. All members need the same index.
Result<> raise_raft_index(const std::filesystem::path& data_directory, std::uint64_t index);

}  // namespace etcdop::datadir
