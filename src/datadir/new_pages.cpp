#include "datadir/new_pages.h"

#include <span>

#include "base/text.h"
#include "datadir/page.h"

namespace etcdop::datadir {
namespace {

// bbolt then finds the free pages as it opens the file.
constexpr std::uint64_t kNoFreeList = UINT64_MAX;

// In a branch, each entry's value is the ID of a child.
std::string make_page(std::uint64_t id, std::uint16_t kind, bool holds_buckets,
                      std::span<const NewPages::Entry> entries, std::size_t page_size) {
  const auto small = [](std::size_t number) { return bytes_of(static_cast<std::uint32_t>(number)); };
  std::string elements;
  std::string data;
  for (const auto& [key, value] : entries) {
    const std::string place = small((entries.size() * Page::kElementSize) - elements.size() + data.size());
    const bool leaf = kind == Page::kLeaf;
    elements += leaf ? join({small(holds_buckets ? 1 : 0), place, small(key.size()), small(value.size())}, "")
                     : join({place, small(key.size()), value}, "");
    data.append(key).append(leaf ? value : "");
  }
  const std::size_t overflow = (Page::kHeaderSize + elements.size() + data.size() - 1) / page_size;
  std::string page = bytes_of(id) + bytes_of(kind) + bytes_of(static_cast<std::uint16_t>(entries.size())) +
                     small(overflow) + elements + data;
  page.resize((overflow + 1) * page_size);
  return page;
}

std::string header_for(const std::string& top) { return top + bytes_of(std::uint64_t{0}); }

}  // namespace

std::string NewPages::add_bucket(const Bucket& entries) {
  return header_for(add_branches(add_level({entries.begin(), entries.end()}, Page::kLeaf, false)));
}

Result<std::string> NewPages::extend_bucket(const Tree& tree, std::string_view header, const Entry& last) {
  return header_for(add_branches(TRY(extend_page(tree, TRY(tree.top_of(header)), last))));
}

std::string NewPages::add_root(const Bucket& headers, std::string meta) {
  const std::string root = add_branches(add_level({headers.begin(), headers.end()}, Page::kLeaf, true));
  meta.replace(meta::kRoot, root.size(), root);
  meta.replace(meta::kFreeList, sizeof kNoFreeList, bytes_of(kNoFreeList));
  meta.replace(meta::kPageCount, sizeof next_id, bytes_of(next_id));
  return meta;
}

NewPages::Entries NewPages::add_level(const Entries& entries, std::uint16_t kind, bool holds_buckets) {
  Entries parents;
  std::span rest(entries);
  do {
    std::size_t count = 0;
    // bbolt needs two children in each branch, so a last entry is never left by itself.
    for (std::size_t size = Page::kHeaderSize; count < rest.size(); ++count) {
      size += Page::kElementSize + rest[count].first.size() + rest[count].second.size();
      if (size > page_size && count >= 2 && count + 1 < rest.size()) break;
    }
    const std::string page = make_page(next_id, kind, holds_buckets, rest.first(count), page_size);
    parents.emplace_back(rest.empty() ? "" : rest.front().first, bytes_of(next_id));
    bytes += page;
    next_id += page.size() / page_size;
    rest = rest.subspan(count);
  } while (!rest.empty());
  return parents;
}

Result<NewPages::Entries> NewPages::extend_page(const Tree& tree, std::string_view old, const Entry& last) {
  const Page page{old};
  Entries entries;
  if (page.is_leaf()) {
    for (std::size_t index = 0; index < page.count(); ++index) entries.emplace_back(page.key(index), page.value(index));
    entries.push_back(last);
    return add_level(entries, Page::kLeaf, false);
  }
  if (!page.is_branch() || page.count() == 0) return malformed_database();
  for (std::size_t index = 0; index + 1 < page.count(); ++index)
    entries.emplace_back(page.first_key_of_child(index), bytes_of(page.child(index)));
  entries.append_range(TRY(extend_page(tree, TRY(tree.page(page.child(page.count() - 1))), last)));
  return add_level(entries, Page::kBranch, false);
}

std::string NewPages::add_branches(Entries level) {
  while (level.size() > 1) level = add_level(level, Page::kBranch, false);
  return level.front().second;
}

}  // namespace etcdop::datadir
