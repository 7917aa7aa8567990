#include "datadir/tree.h"

#include <optional>

#include "base/text.h"
#include "datadir/page.h"

namespace etcdop::datadir {
namespace {

constexpr int kDeepestTree = 32;

// A branch's key comes just before the child that it leads to, and has no value.
using Visitor = std::function<Result<>(std::string_view key, std::optional<std::string_view> value)>;

Result<> walk(const Tree& tree, std::string_view bytes, bool only_last, const Visitor& visit, int depth = 0) {
  const Page page{bytes};
  if (depth > kDeepestTree || (!page.is_branch() && !page.is_leaf())) return malformed_database();
  for (std::size_t index = only_last && page.count() > 0 ? page.count() - 1 : 0; index < page.count(); ++index) {
    if (page.is_branch()) {
      RETURN_IF_ERROR(visit(page.first_key_of_child(index), std::nullopt));
      RETURN_IF_ERROR(walk(tree, TRY(tree.page(page.child(index))), only_last, visit, depth + 1));
    } else {
      if (page.value_offset(index) + page.field(index, 3) > bytes.size()) return malformed_database();
      RETURN_IF_ERROR(visit(page.key(index), page.value(index)));
    }
  }
  return {};
}

Result<Bucket> collect(const Tree& tree, std::string_view top, bool only_last) {
  Bucket entries;
  RETURN_IF_ERROR(walk(tree, top, only_last, [&](std::string_view key, std::optional<std::string_view> value) {
    if (value) entries.emplace(key, *value);
    return Result<>();
  }));
  return entries;
}

Result<Bucket> entries_of(const Tree& tree, const std::string& name, bool only_last) {
  const std::string header = TRY(tree.headers())[name];
  if (header.empty()) return Bucket{};
  return collect(tree, TRY(tree.top_of(header)), only_last);
}

}  // namespace

Result<Bucket> Tree::headers() const { return collect(*this, TRY(page(root)), /*only_last=*/false); }

Result<std::string> Tree::top_of(std::string_view header) const {
  const auto id = number_at<std::uint64_t>(header, 0);
  return id != 0 ? page(id) : std::string(slice(header, Page::kBucketHeaderSize));
}

Result<> Tree::check() const {
  for (const auto& [name, header] : TRY(headers())) {
    std::string last;
    bool may_repeat = false;  // a branch's key
    const auto follows = [&](std::string_view key, std::optional<std::string_view> value) -> Result<> {
      if (key < last || (key == last && !may_repeat)) return malformed_database();
      last = key;
      may_repeat = !value;
      return {};
    };
    RETURN_IF_ERROR(walk(*this, TRY(top_of(header)), /*only_last=*/false, follows));
  }
  return {};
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
