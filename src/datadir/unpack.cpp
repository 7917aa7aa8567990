#include "datadir/unpack.h"

#include "datadir/database.h"

namespace etcdop::datadir {
namespace {

// What etcdutl reads or changes. Of the keys it needs only the last, to add the one that raises the revision.
Result<std::map<std::string, Bucket>> excerpt_of(const Database& database) {
  std::map<std::string, Bucket> buckets{{"key", {}}};
  for (const char* name : {"cluster", "members", "members_removed", "meta"}) buckets[name] = TRY(database.read(name));
  if (const std::string last = TRY(database.tree().last_key("key")); !last.empty()) buckets["key"][last] = "";
  return buckets;
}

}  // namespace

Result<> unpack_in_place(const std::filesystem::path& snapshot, const std::filesystem::path& data_directory,
                         const Etcdutl& etcdutl) {
  auto database = TRY(Database::open_file(snapshot));
  RETURN_IF_ERROR(database.check());
  RETURN_IF_ERROR(database.drop_trailer());
  auto buckets = TRY(excerpt_of(database));
  const std::string excerpt = snapshot.native() + ".excerpt";
  const Result<> ran =
      replace_file(excerpt, database.file_with(buckets), 0600).and_then([&] { return etcdutl(excerpt); });
  std::error_code ignored;
  std::filesystem::remove(excerpt, ignored);
  RETURN_IF_ERROR(ran);

  const auto restored = TRY(Database::open(data_directory));
  const Bucket known_keys = std::move(buckets.extract("key").mapped());
  for (const auto& [key, value] : TRY(restored.read("key")))
    if (!known_keys.contains(key)) RETURN_IF_ERROR(database.append("key", key, value));
  for (auto& [name, bucket] : buckets) bucket = TRY(restored.read(name));
  RETURN_IF_ERROR(database.replace(buckets));  // the members are new, so this syncs the file
  return move_file(snapshot, data_directory / kDatabaseFile);
}

}  // namespace etcdop::datadir
