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
#include "datadir/new_pages.h"
#include "datadir/page.h"
#include "datadir/tree.h"

namespace etcdop::datadir {

inline constexpr char kDatabaseFile[] = "member/snap/db";

// The database in a data directory, while no etcd has it open. It is for the few things that etcd's API cannot set.
class Database {
 public:
  static Result<Database> open(const std::filesystem::path& data_directory);
  static Result<Database> open_file(const std::filesystem::path& path);

  // It must not outlive the database, or a change to it.
  [[nodiscard]] Tree tree() const;
  [[nodiscard]] Result<Bucket> read(const std::string& name) const { return tree().read(name); }
  // One transaction: after a crash, each of the buckets is as it was, or each is as given.
  [[nodiscard]] Result<> replace(const std::map<std::string, Bucket>& buckets);
  [[nodiscard]] Result<> replace(const std::string& name, const Bucket& entries) { return replace({{name, entries}}); }
  // For a bucket of any size. `key` must come after all that it has.
  [[nodiscard]] Result<> append(const std::string& name, const std::string& key, const std::string& value);
  // Cuts the file off after the last page, where a snapshot has its checksum.
  [[nodiscard]] Result<> drop_trailer();

  // Fails unless the pages make a tree that etcd can read. That reads the whole database.
  [[nodiscard]] Result<> check() const;
  // The content of a file like this one, which has only these buckets.
  [[nodiscard]] std::string file_with(const std::map<std::string, Bucket>& buckets) const;

  // Each lease's ID, and the time to live that it was granted with.
  using Leases = std::map<std::int64_t, std::chrono::seconds>;
  [[nodiscard]] Result<Leases> leases() const;
  [[nodiscard]] Result<> set_leases(const Leases& leases);

  // Does nothing if there is no such user.
  [[nodiscard]] Result<> set_root_password(std::string_view bcrypt_hash);

  // Every page, in order.
  [[nodiscard]] Result<> stream(const std::function<Result<>(std::string_view)>& sink) const;

 private:
  explicit Database(FileDescriptor file) : file_(std::move(file)) {}

  [[nodiscard]] std::size_t page_size() const { return number_at<std::uint32_t>(meta_, meta::kPageSize); }
  [[nodiscard]] std::uint64_t page_count() const { return number_at<std::uint64_t>(meta_, meta::kPageCount); }
  [[nodiscard]] Result<> commit(const Bucket& headers, NewPages& pages);

  FileDescriptor file_;
  std::string meta_;  // the newer of the two
};

Bucket lease_bucket(const Database::Leases& leases);
// `user` is an entry of the bucket "authUsers".
std::string with_password(const std::string& user, std::string_view bcrypt_hash);

// Makes a data directory that etcdutl has just unpacked go on from raft index `index`, where it would start near zero.
//
// A login token ends in the raft index at which it was issued, and etcd holds each request until it has reached that
// index. So a client with a token from before the restore would hang, where it should be told to log in again.
//
// The files are left as those of a member that has received a snapshot at `index`. All members need the same index.
Result<> raise_raft_index(const std::filesystem::path& data_directory, std::uint64_t index);

}  // namespace etcdop::datadir
