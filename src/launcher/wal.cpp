#include "launcher/wal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace etcdop::launcher {
namespace {

// Oldest first.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder, std::string_view extension) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    if (entry->path().extension() == extension) files.push_back(entry->path());
  std::ranges::sort(files);
  return files;
}

// Both kinds of name end in a raft index: the first in a log file, and the last that a snapshot covers.
std::optional<std::uint64_t> index_in(const std::filesystem::path& file) {
  return parse_hex(split(file.stem().native(), '-').back());
}

}  // namespace

std::vector<std::filesystem::path> wal_files(const std::filesystem::path& data) {
  return files_in(data / "member" / "wal", ".wal");
}

void purge_wal(const std::filesystem::path& data, std::int64_t most_files) {
  const auto files = wal_files(data);
  if (std::ssize(files) <= most_files) return;
  const auto snapshots = files_in(data / "member" / "snap", ".snap");
  const auto covered = snapshots.empty() ? std::nullopt : index_in(snapshots.back());
  for (std::size_t oldest = 0; covered && std::cmp_greater(files.size() - oldest, most_files); ++oldest) {
    // The lock is etcd's own test. It is not enough here, since an etcd that is dying lets go of every file.
    if (index_in(files[oldest + 1]).value_or(UINT64_MAX) > *covered) return;
    const FileDescriptor file(open(files[oldest].c_str(), O_WRONLY | O_CLOEXEC));
    struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(file.get(), F_OFD_SETLK, &whole) != 0 || unlink(files[oldest].c_str()) != 0) return;
  }
}

}  // namespace etcdop::launcher
