#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/result.h"
#include "datadir/page.h"

namespace etcdop::datadir {

using Bucket = std::map<std::string, std::string>;

// The database in a data directory that etcdutl has unpacked, while no etcd has it open. It is for the few things that
// etcd's API cannot set. A change that is cut off leaves a broken file, so a member's own data is only ever read.
class Database {
 public:
  static Result<Database> open(const std::filesystem::path& data_directory);

  // For small buckets, which is all but the keys. One that is missing reads as empty.
  [[nodiscard]] Result<Bucket> read(std::string_view name) const;
  [[nodiscard]] Result<> replace(std::string_view name, const Bucket& entries);

  // Each lease's ID, and the time to live that it was granted with.
  using Leases = std::map<std::int64_t, std::chrono::seconds>;
  [[nodiscard]] Result<Leases> leases() const;
  [[nodiscard]] Result<> set_leases(const Leases& leases);

  // Does nothing if there is no such user.
  [[nodiscard]] Result<> set_root_password(std::string_view bcrypt_hash);

  // Every page, in order.
  [[nodiscard]] Result<> stream(const std::function<Result<>(std::string_view)>& sink) const;

 private:
  using Entries = std::vector<std::pair<std::string, std::string>>;
  // `offset` is where the value lies in the file.
  using Visitor = std::function<void(std::string_view key, std::string_view value, std::size_t offset)>;
  struct BucketHeader {
    std::string value;
    std::size_t offset = 0;
  };

  explicit Database(FileDescriptor file) : file_(std::move(file)) {}

  [[nodiscard]] std::size_t page_size() const { return number_at<std::uint32_t>(meta_, meta::kPageSize); }
  [[nodiscard]] std::uint64_t page_count() const { return number_at<std::uint64_t>(meta_, meta::kPageCount); }
  [[nodiscard]] Result<> walk(std::uint64_t id, const Visitor& visit, int depth = 0) const;
  [[nodiscard]] Result<BucketHeader> find(std::string_view name) const;
  [[nodiscard]] Result<Entries> append_level(const Entries& entries, std::uint16_t kind);
  [[nodiscard]] Result<> write_meta();

  FileDescriptor file_;
  std::string meta_;  // the newer of the two
};

// Makes a data directory that etcdutl has just unpacked go on from raft index `index`, where it would start near zero.
//
// A login token ends in the raft index at which it was issued, and etcd holds each request until it has reached that
// index. So a client with a token from before the restore would hang, where it should be told to log in again.
//
// The files are left as those of a member that has received a snapshot at `index`. All members need the same index.
Result<> raise_raft_index(const std::filesystem::path& data_directory, std::uint64_t index);

}  // namespace etcdop::datadir
