#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/result.h"

namespace etcdop::datadir {

using Bucket = std::map<std::string, std::string>;

// Reads the buckets of a bbolt database, wherever its pages are kept.
struct Tree {
  std::uint64_t root = 0;
  // With its overflow.
  std::function<Result<std::string>(std::uint64_t id)> page;

  // Each bucket's name, and its value in the root.
  [[nodiscard]] Result<Bucket> headers() const;
  // For small buckets, which is all but the keys. One that is missing reads as empty.
  [[nodiscard]] Result<Bucket> read(const std::string& name) const;
  // Empty if the bucket is.
  [[nodiscard]] Result<std::string> last_key(const std::string& name) const;
  // The first page of the bucket that has this header.
  [[nodiscard]] Result<std::string> top_of(std::string_view header) const;
  // Reads every entry of every bucket, and fails unless each is whole and in order.
  [[nodiscard]] Result<> check() const;
};

std::unexpected<Error> malformed_database();
// The one that counts, of the first two pages.
Result<std::string> newer_meta(const std::string& first, const std::string& second);
// With the checksum that its other bytes call for.
std::string sealed_meta(std::string meta);

}  // namespace etcdop::datadir
