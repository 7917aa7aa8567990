#pragma once

#include <cstdint>
#include <string>

#include "backup/streams.h"

// A snapshot is etcd's bbolt database followed by the SHA-256 of it.
namespace etcdop::backup {

struct Digest {
  std::string sha256;  // in hex, of the whole snapshot, as sha256sum prints it
  std::int64_t size = 0;
};

// The same stream, which fails at its end unless it was a whole snapshot. `digest` is set when it succeeds.
Source checked(Source snapshot, Digest& digest);

// Of the database, by the first bytes of its snapshot. Zero if they are not a snapshot's.
inline constexpr std::size_t kHeadSize = 80;
std::int64_t size_by_head(std::string_view head);

// The snapshot of a database.
Source with_checksum(Source database);

struct Contents {
  int minor = 0;              // the oldest etcd that can open it; 0 if the members had not agreed on a version
  std::int64_t revision = 0;  // of the newest change that it holds, which is what etcdutl's bump adds to
};

// The same stream, read on its way. `contents` is set when it succeeds. It needs 2 MiB of memory for each GiB.
Source inspected(Source snapshot, Contents& contents);

}  // namespace etcdop::backup
