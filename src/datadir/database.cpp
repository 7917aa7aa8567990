#include "datadir/database.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <span>

#include "base/text.h"
#include "datadir/protobuf.h"

namespace etcdop::datadir {
namespace {

constexpr int kLeaseId = 1;
constexpr int kLeaseLifetime = 2;

using Entry = std::pair<std::string, std::string>;
using Entries = std::vector<Entry>;

// In a branch, each entry's value is the ID of a child.
std::string make_page(std::uint64_t id, std::uint16_t kind, bool holds_buckets, std::span<const Entry> entries,
                      std::size_t page_size) {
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

// The pages of new trees, which go at the end of the file. etcd takes those of the old ones for free pages, since
// nothing leads to them.
struct NewPages {
  std::size_t page_size = 0;
  std::uint64_t next_id = 0;
  std::string bytes;

  // Returns the ID of its root.
  std::string add_tree(const Bucket& entries, bool holds_buckets) {
    Entries level = add_level({entries.begin(), entries.end()}, Page::kLeaf, holds_buckets);
    while (level.size() > 1) level = add_level(level, Page::kBranch, false);
    return level.front().second;
  }

  // Returns the entries of the level above: each page's first key, and its ID.
  Entries add_level(const Entries& entries, std::uint16_t kind, bool holds_buckets) {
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
};

Result<> write_and_sync(const FileDescriptor& file, std::size_t offset, std::string_view bytes) {
  RETURN_IF_ERROR(file.write_at(offset, bytes));
  if (fdatasync(file.get()) != 0) return fail(system_error("syncing the database"));
  return {};
}

}  // namespace

Result<Database> Database::open(const std::filesystem::path& data_directory) {
  const std::filesystem::path path = data_directory / "member/snap/db";
  Database database(FileDescriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC)));
  if (!database.file_) return fail(Code::Internal, system_error(path.native()).message);
  const auto first = TRY(database.file_.read_at(0, meta::kSize));
  const auto second = TRY(database.file_.read_at(number_at<std::uint32_t>(first, meta::kPageSize), meta::kSize));
  database.meta_ = TRY(newer_meta(first, second));
  return database;
}

Tree Database::tree() const {
  return {number_at<std::uint64_t>(meta_, meta::kRoot), [this](std::uint64_t id) -> Result<std::string> {
            if (id >= page_count()) return malformed_database();
            const auto header = TRY(file_.read_at(id * page_size(), Page::kHeaderSize));
            const std::size_t pages = Page{header}.overflow() + 1;
            if (id + pages > page_count()) return malformed_database();
            return file_.read_at(id * page_size(), pages * page_size());
          }};
}

// As bbolt does it: no page that is in use changes, and then the older of the two meta pages is overwritten.
Result<> Database::replace(const std::map<std::string, Bucket>& buckets) {
  Bucket headers = TRY(tree().headers());
  NewPages pages{page_size(), page_count()};
  for (const auto& [name, entries] : buckets)
    if (TRY(read(name)) != entries) headers[name] = pages.add_tree(entries, false) + bytes_of(std::uint64_t{0});
  if (pages.bytes.empty()) return {};
  const std::uint64_t transaction = number_at<std::uint64_t>(meta_, meta::kTransaction) + 1;
  std::string next = meta_;
  next.replace(meta::kRoot, sizeof transaction, pages.add_tree(headers, true));
  next.replace(meta::kPageCount, sizeof transaction, bytes_of(pages.next_id));
  next.replace(meta::kTransaction, sizeof transaction, bytes_of(transaction));
  // A snapshot has its newer meta page first, whatever its transaction is.
  const std::uint64_t place = 1 - (Page{meta_}.id() % 2);
  next = sealed_meta(next.replace(0, sizeof place, bytes_of(place)));
  RETURN_IF_ERROR(write_and_sync(file_, page_count() * page_size(), pages.bytes));
  RETURN_IF_ERROR(write_and_sync(file_, place * page_size(), next));
  meta_ = std::move(next);
  return {};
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

Bucket lease_bucket(const Database::Leases& leases) {
  Bucket bucket;
  for (const auto& [id, lifetime] : leases)
    bucket[bytes_of(std::byteswap(id))] = encode_field(kLeaseId, id) + encode_field(kLeaseLifetime, lifetime.count());
  return bucket;
}

Result<> Database::set_leases(const Leases& leases) { return replace("lease", lease_bucket(leases)); }

std::string with_password(const std::string& user, std::string_view bcrypt_hash) {
  // Fields of etcd's authpb.User, and of its options.
  constexpr int kPassword = 2;
  constexpr int kOptions = 4;
  constexpr int kNoPassword = 1;
  return user + encode_field(kPassword, bcrypt_hash) +
         encode_field(kOptions, encode_field(kNoPassword, std::uint64_t{0}));
}

Result<> Database::set_root_password(std::string_view bcrypt_hash) {
  Bucket users = TRY(read("authUsers"));
  const auto root = users.find("root");
  if (root == users.end()) return {};
  root->second = with_password(root->second, bcrypt_hash);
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
