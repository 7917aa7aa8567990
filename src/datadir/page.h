#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// The pages of bbolt, which is the format of etcd's database and snapshots.
namespace etcdop::datadir {

inline constexpr std::uint32_t kBoltMagic = 0xED0CDAED;

// Out of bounds reads as zero: a free page may hold anything.
template <typename Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

inline std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

// Offsets in the first two pages, of which the one with the later transaction counts.
namespace meta {
inline constexpr std::size_t kMagic = 16;
inline constexpr std::size_t kPageSize = 24;
inline constexpr std::size_t kRoot = 32;
inline constexpr std::size_t kFreeList = 48;
inline constexpr std::size_t kPageCount = 56;
inline constexpr std::size_t kTransaction = 64;
inline constexpr std::size_t kChecksum = 72;
inline constexpr std::size_t kSize = 80;
}  // namespace meta

// A view of one page, with any overflow, or of a small bucket that lies inside its parent.
struct Page {
  static constexpr std::size_t kHeaderSize = 16;
  static constexpr std::size_t kElementSize = 16;
  // A bucket's value is its root's ID and a sequence number, and then the root itself if that ID is zero.
  static constexpr std::size_t kBucketHeaderSize = 16;
  static constexpr std::uint16_t kBranch = 1;
  static constexpr std::uint16_t kLeaf = 2;

  std::string_view bytes;

  [[nodiscard]] std::uint64_t id() const { return number_at<std::uint64_t>(bytes, 0); }
  [[nodiscard]] bool is_branch() const { return number_at<std::uint16_t>(bytes, 8) == kBranch; }
  [[nodiscard]] bool is_leaf() const { return number_at<std::uint16_t>(bytes, 8) == kLeaf; }
  [[nodiscard]] std::size_t count() const { return number_at<std::uint16_t>(bytes, 10); }
  [[nodiscard]] std::size_t overflow() const { return number_at<std::uint32_t>(bytes, 12); }
  [[nodiscard]] std::uint64_t child(std::size_t index) const { return number_at<std::uint64_t>(element(index), 8); }
  [[nodiscard]] std::string_view first_key_of_child(std::size_t index) const {
    return slice(bytes, kHeaderSize + (kElementSize * index) + field(index, 0), field(index, 1));
  }

  // The rest is for leaves.
  [[nodiscard]] bool holds_buckets() const { return is_leaf() && count() > 0 && field(0, 0) == 1; }
  [[nodiscard]] std::size_t key_offset(std::size_t index) const {
    return kHeaderSize + (kElementSize * index) + field(index, 1);
  }
  [[nodiscard]] std::size_t value_offset(std::size_t index) const { return key_offset(index) + field(index, 2); }
  [[nodiscard]] std::string_view key(std::size_t index) const {
    return slice(bytes, key_offset(index), field(index, 2));
  }
  [[nodiscard]] std::string_view value(std::size_t index) const {
    return slice(bytes, value_offset(index), field(index, 3));
  }
  [[nodiscard]] std::string_view find(std::string_view name) const {
    for (std::size_t index = 0; index < count(); ++index)
      if (key(index) == name) return value(index);
    return {};
  }

  [[nodiscard]] std::string_view element(std::size_t index) const {
    return slice(bytes, kHeaderSize + (kElementSize * index), kElementSize);
  }
  [[nodiscard]] std::size_t field(std::size_t index, std::size_t which) const {
    return number_at<std::uint32_t>(element(index), 4 * which);
  }
};

// A number as it lies in memory, which is how bbolt and etcd's log store theirs.
template <typename Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace etcdop::datadir
