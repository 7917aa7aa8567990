#include "datadir/tree.h"

#include "base/text.h"
#include "datadir/page.h"

namespace etcdop::datadir {
namespace {

constexpr int kDeepestTree = 32;

Result<> collect(const Tree& tree, std::string_view bytes, bool only_last, Bucket& entries, int depth = 0) {
  const Page page{bytes};
  if (depth > kDeepestTree || (!page.is_branch() && !page.is_leaf())) return malformed_database();
  for (std::size_t index = only_last && page.count() > 0 ? page.count() - 1 : 0; index < page.count(); ++index) {
    if (page.is_leaf()) entries.emplace(page.key(index), page.value(index));
    if (page.is_branch())
      RETURN_IF_ERROR(collect(tree, TRY(tree.page(page.child(index))), only_last, entries, depth + 1));
  }
  return {};
}

Result<Bucket> entries_of(const Tree& tree, const std::string& name, bool only_last) {
  const std::string header = TRY(tree.headers())[name];
  Bucket entries;
  if (header.empty()) return entries;
  const auto root = number_at<std::uint64_t>(header, 0);
  const std::string page = root != 0 ? TRY(tree.page(root)) : std::string(slice(header, Page::kBucketHeaderSize));
  RETURN_IF_ERROR(collect(tree, page, only_last, entries));
  return entries;
}

}  // namespace

Result<Bucket> Tree::headers() const {
  Bucket entries;
  RETURN_IF_ERROR(collect(*this, TRY(page(root)), /*only_last=*/false, entries));
  return entries;
}

Result<Bucket> Tree::read(const std::string& name) const { return entries_of(*this, name, /*only_last=*/false); }

Result<std::string> Tree::last_key(const std::string& name) const {
  const Bucket last = TRY(entries_of(*this, name, /*only_last=*/true));
  return last.empty() ? "" : last.begin()->first;
}

std::unexpected<Error> malformed_database() { return fail(Code::Corrupt, "the database is not well formed"); }

// bbolt's checksum is FNV-1a.
std::string sealed_meta(std::string meta) {
  meta.resize(meta::kChecksum);
  return meta + bytes_of(stable_hash(slice(meta, meta::kMagic)));
}

Result<std::string> newer_meta(const std::string& first, const std::string& second) {
  std::string newer = std::ranges::max(first, second, {}, [](const std::string& page) {
    return std::pair(page == sealed_meta(page), number_at<std::uint64_t>(page, meta::kTransaction));
  });
  if (newer != sealed_meta(newer)) return malformed_database();
  return newer;
}

}  // namespace etcdop::datadir
