#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "datadir/tree.h"

namespace etcdop::datadir {

// The pages of new trees, which go at the end of the file. etcd takes those of the old ones for free pages, since
// nothing leads to them.
struct NewPages {
  using Entry = std::pair<std::string, std::string>;
  using Entries = std::vector<Entry>;

  std::size_t page_size = 0;
  std::uint64_t next_id = 0;
  std::string bytes;

  // These two return the bucket's header.
  std::string add_bucket(const Bucket& entries);
  // The bucket that has `header` in `tree`, and one more entry. All pages are shared but those on the way to that.
  Result<std::string> extend_bucket(const Tree& tree, std::string_view header, const Entry& last);

  // Adds the root, and returns `meta` as it is with that root.
  std::string add_root(const Bucket& headers, std::string meta);

 private:
  // These two return the entries of the level above: each page's first key, and its ID.
  Entries add_level(const Entries& entries, std::uint16_t kind, bool holds_buckets);
  Result<Entries> extend_page(const Tree& tree, std::string_view old, const Entry& last);
  // Returns the ID of the top one.
  std::string add_branches(Entries level);
};

}  // namespace etcdop::datadir
