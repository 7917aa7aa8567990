#include "datadir/database.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>

#include "datadir/protobuf.h"

namespace etcdop::datadir {
namespace {

constexpr int kLeaseId = 1;
constexpr int kLeaseLifetime = 2;

// For the first or the second page of the file.
std::string meta_page(std::string meta, std::uint64_t place) {
  return sealed_meta(meta.replace(0, sizeof place, bytes_of(place)));
}

Result<> write_and_sync(const FileDescriptor& file, std::size_t offset, std::string_view bytes) {
  RETURN_IF_ERROR(file.write_at(offset, bytes));
  if (fdatasync(file.get()) != 0) return fail(system_error("syncing the database"));
  return {};
}

}  // namespace

Result<Database> Database::open(const std::filesystem::path& data_directory) {
  return open_file(data_directory / kDatabaseFile);
}

Result<Database> Database::open_file(const std::filesystem::path& path) {
  Database database(FileDescriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC)));
  if (!database.file_) return fail(Code::Internal, system_error(path.native()).message);
  const auto first = TRY(database.file_.read_at(0, meta::kSize));
  const auto second = TRY(database.file_.read_at(number_at<std::uint32_t>(first, meta::kPageSize), meta::kSize));
  database.meta_ = TRY(newer_meta(first, second));
  if (database.page_size() < meta::kSize || database.page_count() > UINT32_MAX) return malformed_database();
  return database;
}

Tree Database::tree() const {
  return {number_at<std::uint64_t>(meta_, meta::kRoot), [this](std::uint64_t id) -> Result<std::string> {
            if (id >= page_count()) return malformed_database();
            const auto header = TRY(file_.read_at(id * page_size(), Page::kHeaderSize));
            const std::size_t pages = Page{header}.overflow() + 1;
            if (Page{header}.id() != id || id + pages > page_count()) return malformed_database();
            return file_.read_at(id * page_size(), pages * page_size());
          }};
}

Result<> Database::replace(const std::map<std::string, Bucket>& buckets) {
  Bucket headers = TRY(tree().headers());
  NewPages pages{page_size(), page_count()};
  for (const auto& [name, entries] : buckets)
    if (TRY(read(name)) != entries) headers[name] = pages.add_bucket(entries);
  return pages.bytes.empty() ? Result<>() : commit(headers, pages);
}

Result<> Database::append(const std::string& name, const std::string& key, const std::string& value) {
  if (key <= TRY(tree().last_key(name))) return fail(Code::Internal, "the bucket " + name + " has a later key");
  Bucket headers = TRY(tree().headers());
  NewPages pages{page_size(), page_count()};
  headers[name] = TRY(pages.extend_bucket(tree(), headers[name], {key, value}));
  return commit(headers, pages);
}

// As bbolt does it: no page that is in use changes, and then the older of the two meta pages is overwritten.
Result<> Database::commit(const Bucket& headers, NewPages& pages) {
  // A snapshot has its newer meta page first, whatever its transaction is. bbolt expects the even one there.
  const std::uint64_t place = 1 - (Page{meta_}.id() % 2);
  std::uint64_t transaction = number_at<std::uint64_t>(meta_, meta::kTransaction) + 1;
  if (transaction % 2 != place) ++transaction;
  std::string next = pages.add_root(headers, meta_);
  next = meta_page(next.replace(meta::kTransaction, sizeof transaction, bytes_of(transaction)), place);
  RETURN_IF_ERROR(write_and_sync(file_, page_count() * page_size(), pages.bytes));
  RETURN_IF_ERROR(write_and_sync(file_, place * page_size(), next));
  meta_ = std::move(next);
  return {};
}

Result<> Database::drop_trailer() {
  if (ftruncate(file_.get(), static_cast<off_t>(page_count() * page_size())) != 0)
    return fail(system_error("truncating the database"));
  return {};
}

Result<> Database::check() const {
  RETURN_IF_ERROR(file_.read_at((page_count() * page_size()) - 1, 1));
  std::vector<bool> is_used(page_count());
  const Tree whole = tree();
  const auto read_once = [&](std::uint64_t id) -> Result<std::string> {
    std::string page = TRY(whole.page(id));
    for (std::uint64_t part = id; part <= id + Page{page}.overflow(); ++part) {
      if (is_used[part]) return malformed_database();
      is_used[part] = true;
    }
    return page;
  };
  return Tree{whole.root, read_once}.check();
}

std::string Database::file_with(const std::map<std::string, Bucket>& buckets) const {
  constexpr std::uint64_t kMetaPages = 2;
  NewPages pages{page_size(), kMetaPages};
  Bucket headers;
  for (const auto& [name, entries] : buckets) headers[name] = pages.add_bucket(entries);
  const std::string meta = pages.add_root(headers, meta_);
  std::string file;
  for (std::uint64_t place = 0; place < kMetaPages; ++place) {
    file += meta_page(meta, place);
    file.resize((place + 1) * page_size());
  }
  return file + pages.bytes;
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
