#pragma once

#include <map>
#include <string>

#include "datadir/tree.h"

namespace etcdop::datadir {

// An etcd's users with the hashes of their passwords, its roles, and whether auth is on. Only its database has them
// all.
struct Accounts {
  std::map<std::string, Bucket> buckets;

  static Result<Accounts> read(const Tree& tree);
  // docs/standby.md describes the format.
  static Result<Accounts> decode(std::string_view bytes);
  [[nodiscard]] std::string encode() const;
  // "on-" or "off-", and etcd's auth revision.
  [[nodiscard]] std::string state() const;
};

// Finds the accounts in a snapshot that passes by. Its pages come in file order, live and free ones mixed, so this
// keeps each that may belong to a small bucket, and walks the tree at the end.
class AccountFinder {
 public:
  Result<> add(std::string_view bytes);
  [[nodiscard]] Result<Accounts> finish() const;

 private:
  std::string pending_;
  std::size_t page_size_ = 0;
  std::uint64_t next_id_ = 0;
  std::uint64_t keep_through_ = 1;
  std::map<std::uint64_t, std::string> pages_;
};

}  // namespace etcdop::datadir
