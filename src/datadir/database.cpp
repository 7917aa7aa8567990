#include "datadir/database.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <span>

#include "base/text.h"
#include "datadir/protobuf.h"

namespace etcdop::datadir {
namespace {

constexpr int kDeepestTree = 32;
constexpr int kLeaseId = 1;
constexpr int kLeaseLifetime = 2;

using Entry = std::pair<std::string, std::string>;

std::unexpected<Error> malformed_database() { return fail(Code::Corrupt, "the database is not well formed"); }

// bbolt's checksum is FNV-1a.
std::string checksum_of(std::string_view page) {
  return bytes_of(stable_hash(slice(page, meta::kMagic, meta::kChecksum - meta::kMagic)));
}

// In a branch, each entry's value is the ID of a child.
std::string make_page(std::uint64_t id, std::uint16_t kind, std::span<const Entry> entries, std::size_t page_size) {
  const auto small = [](std::size_t number) { return bytes_of(static_cast<std::uint32_t>(number)); };
  std::string elements;
  std::string data;
  for (const auto& [key, value] : entries) {
    const std::string place = small((entries.size() * Page::kElementSize) - elements.size() + data.size());
    const bool leaf = kind == Page::kLeaf;
    elements += leaf ? join({small(0), place, small(key.size()), small(value.size())}, "")
                     : join({place, small(key.size()), value}, "");
    data.append(key).append(leaf ? value : "");
  }
  const std::size_t overflow = (Page::kHeaderSize + elements.size() + data.size() - 1) / page_size;
  std::string page = bytes_of(id) + bytes_of(kind) + bytes_of(static_cast<std::uint16_t>(entries.size())) +
                     small(overflow) + elements + data;
  page.resize((overflow + 1) * page_size);
  return page;
}

}  // namespace

Result<Database> Database::open(const std::filesystem::path& data_directory) {
  const std::filesystem::path path = data_directory / "member/snap/db";
  Database database(FileDescriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC)));
  if (!database.file_) return fail(Code::Internal, system_error(path.native()).message);
  const auto first = TRY(database.file_.read_at(0, meta::kSize));
  const auto second = TRY(database.file_.read_at(number_at<std::uint32_t>(first, meta::kPageSize), meta::kSize));
  database.meta_ = std::ranges::max(first, second, {}, [](const std::string& page) {
    return std::pair(page.ends_with(checksum_of(page)), number_at<std::uint64_t>(page, meta::kTransaction));
  });
  if (!database.meta_.ends_with(checksum_of(database.meta_))) return malformed_database();
  return database;
}

Result<> Database::walk(std::uint64_t id, const Visitor& visit, int depth) const {
  if (id >= page_count() || depth > kDeepestTree) return malformed_database();
  const auto header = TRY(file_.read_at(id * page_size(), Page::kHeaderSize));
  const std::size_t pages = Page{header}.overflow() + 1;
  if (id + pages > page_count()) return malformed_database();
  const auto bytes = TRY(file_.read_at(id * page_size(), pages * page_size()));
  const Page page{bytes};
  if (!page.is_branch() && !page.is_leaf()) return malformed_database();
  for (std::size_t index = 0; index < page.count(); ++index) {
    if (page.is_branch()) RETURN_IF_ERROR(walk(page.child(index), visit, depth + 1));
    if (page.is_leaf()) visit(page.key(index), page.value(index), (id * page_size()) + page.value_offset(index));
  }
  return {};
}

Result<Database::BucketHeader> Database::find(std::string_view name) const {
  BucketHeader found;
  const auto note = [&](std::string_view key, std::string_view value, std::size_t offset) {
    if (key == name) found = {std::string(value), offset};
  };
  return walk(number_at<std::uint64_t>(meta_, meta::kRoot), note).transform([&] { return found; });
}

Result<Bucket> Database::read(std::string_view name) const {
  const auto header = TRY(find(name));
  Bucket entries;
  if (const auto root = number_at<std::uint64_t>(header.value, 0); root != 0) {
    RETURN_IF_ERROR(
        walk(root, [&](std::string_view key, std::string_view value, std::size_t) { entries.emplace(key, value); }));
    return entries;
  }
  const Page inner{slice(header.value, Page::kBucketHeaderSize)};
  for (std::size_t index = 0; index < inner.count(); ++index) entries.emplace(inner.key(index), inner.value(index));
  return entries;
}

// Returns the entries of the level above: each page's first key, and its ID.
Result<Database::Entries> Database::append_level(const Entries& entries, std::uint16_t kind) {
  Entries parents;
  std::span rest(entries);
  do {
    std::size_t count = 0;
    // bbolt needs two children in each branch, so a last entry is never left by itself.
    for (std::size_t size = Page::kHeaderSize; count < rest.size(); ++count) {
      size += Page::kElementSize + rest[count].first.size() + rest[count].second.size();
      if (size > page_size() && count >= 2 && count + 1 < rest.size()) break;
    }
    const std::uint64_t id = page_count();
    const std::string page = make_page(id, kind, rest.first(count), page_size());
    RETURN_IF_ERROR(file_.write_at(id * page_size(), page));
    meta_.replace(meta::kPageCount, sizeof id, bytes_of(id + (page.size() / page_size())));
    parents.emplace_back(rest.empty() ? "" : rest.front().first, bytes_of(id));
    rest = rest.subspan(count);
  } while (!rest.empty());
  return parents;
}

Result<> Database::write_meta() {
  meta_.replace(meta::kChecksum, std::string::npos, checksum_of(meta_));
  for (const std::size_t page : {0, 1})
    RETURN_IF_ERROR(file_.write_at((page * page_size()) + meta::kMagic, slice(meta_, meta::kMagic)));
  if (fdatasync(file_.get()) != 0) return fail(system_error("syncing the database"));
  return {};
}

// The new tree goes at the end of the file. etcd takes the old one's pages for free ones, since nothing leads to them.
Result<> Database::replace(std::string_view name, const Bucket& entries) {
  if (TRY(read(name)) == entries) return {};
  const auto header = TRY(find(name));
  if (header.value.empty()) return fail(Code::Corrupt, "the database has no bucket " + std::string(name));
  auto level = append_level({entries.begin(), entries.end()}, Page::kLeaf);
  while (level && level->size() > 1) level = append_level(*level, Page::kBranch);
  RETURN_IF_ERROR(level);
  RETURN_IF_ERROR(file_.write_at(header.offset, level->front().second));
  return write_meta();
}

Result<Database::Leases> Database::leases() const {
  return read("lease").transform([](const Bucket& bucket) {
    Leases found;
    for (const auto& [key, message] : bucket) {
      found[static_cast<std::int64_t>(number_field(message, kLeaseId))] =
          std::chrono::seconds(number_field(message, kLeaseLifetime));
    }
    return found;
  });
}

Result<> Database::set_leases(const Leases& leases) {
  Bucket bucket;
  for (const auto& [id, lifetime] : leases)
    bucket[bytes_of(std::byteswap(id))] = encode_field(kLeaseId, id) + encode_field(kLeaseLifetime, lifetime.count());
  return replace("lease", bucket);
}

Result<> Database::set_root_password(std::string_view bcrypt_hash) {
  // Fields of etcd's authpb.User, and of its options.
  constexpr int kPassword = 2;
  constexpr int kOptions = 4;
  constexpr int kNoPassword = 1;
  Bucket users = TRY(read("authUsers"));
  const auto root = users.find("root");
  if (root == users.end()) return {};
  root->second +=
      encode_field(kPassword, bcrypt_hash) + encode_field(kOptions, encode_field(kNoPassword, std::uint64_t{0}));
  return replace("authUsers", users);
}

Result<> Database::stream(const std::function<Result<>(std::string_view)>& sink) const {
  constexpr std::size_t kPiece = 1 << 20;
  const std::size_t size = page_count() * page_size();
  for (std::size_t offset = 0; offset < size; offset += kPiece)
    RETURN_IF_ERROR(file_.read_at(offset, std::min(kPiece, size - offset)).and_then(sink));
  return {};
}

}  // namespace etcdop::datadir
