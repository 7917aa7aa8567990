#include "datadir/standby.h"

#include <bit>

#include "base/text.h"
#include "datadir/accounts.h"
#include "datadir/protobuf.h"

namespace etcdop::datadir {
namespace {

// Twice this must stay within what etcd allows a lease, and before the year 2262, where Go's nanoseconds end.
constexpr std::chrono::seconds kLeaseExtension = std::chrono::days(50 * 365);
// In the bucket "auth", where no call of etcd's API can put it.
constexpr char kStandbyMark[] = "etcd-operator/standby";

// Fields of etcd's authpb.User, Role and Permission.
constexpr int kName = 1, kUserPassword = 2, kUserRoles = 3, kRolePermission = 2;
constexpr int kPermissionKey = 2, kPermissionEnd = 3;

std::int64_t big_endian(std::string_view bytes) { return std::byteswap(number_at<std::int64_t>(bytes, 0)); }

// The buckets that the source has in place of the standby's.
Result<std::map<std::string, Bucket>> as_in_source(const Database& database) {
  const std::string kept = TRY(database.read("authUsers"))[kAccountsUser];
  std::map<std::string, Bucket> buckets = TRY(Accounts::decode(bytes_field(kept, kUserPassword))).buckets;
  Database::Leases leases = TRY(database.leases());
  for (auto& [id, lifetime] : leases)
    if (lifetime > kLeaseExtension) lifetime -= kLeaseExtension;
  buckets["lease"] = lease_bucket(leases);
  return buckets;
}

}  // namespace

std::chrono::seconds standby_lifetime(std::chrono::seconds in_source) {
  return kLeaseExtension + std::min(in_source, kLeaseExtension);
}

Result<bool> is_standby(const Database& database) { return TRY(database.read("auth")).contains(kStandbyMark); }

Result<> make_standby(Database& database, std::string_view root_hash) {
  const Accounts source = TRY(Accounts::read(database.tree()));
  Database::Leases leases = TRY(database.leases());
  for (auto& [id, lifetime] : leases) lifetime = standby_lifetime(lifetime);
  const auto user = [&](std::string_view name) {
    return with_password(encode_field(kName, name) + encode_field(kUserRoles, name), root_hash);
  };
  const std::string every_key(1, '\0');
  const std::string may_read = encode_field(kPermissionKey, every_key) + encode_field(kPermissionEnd, every_key);
  const std::string state = std::string(kAccountsRolePrefix) + source.state();
  return database.replace(
      {{"auth",
        {{"authEnabled", "\1"}, {"authRevision", bytes_of(std::byteswap(std::uint64_t{1}))}, {kStandbyMark, "1"}}},
       {"authUsers",
        {{"root", user("root")},
         {kReaderUser, user(kReaderUser)},
         {kAccountsUser, with_password(encode_field(kName, kAccountsUser), source.encode())}}},
       {"authRoles",
        {{"root", encode_field(kName, "root")},
         {kReaderUser, encode_field(kName, kReaderUser) + encode_field(kRolePermission, may_read)},
         {state, encode_field(kName, state)}}},
       {"lease", lease_bucket(leases)}});
}

Result<> end_standby(Database& database) {
  return TRY(is_standby(database)) ? database.replace(TRY(as_in_source(database))) : Result<>();
}

Result<> promote(Database& database, std::int64_t first_revision) {
  std::map<std::string, Bucket> buckets = TRY(as_in_source(database));
  const std::string own_root = TRY(database.read("authUsers"))["root"];
  if (const auto root = buckets["authUsers"].find("root"); root != buckets["authUsers"].end())
    root->second = with_password(root->second, bytes_field(own_root, kUserPassword));
  // etcd starts at the revision that it has compacted to, if no key has a later one.
  Bucket& meta = buckets["meta"] = TRY(database.read("meta"));
  meta["finishedCompactRev"] = meta["scheduledCompactRev"] =
      bytes_of(std::byteswap(first_revision)) + "_" + bytes_of(std::int64_t{0});
  return database.replace(buckets);
}

Result<Position> position_of(const Database& database) {
  Bucket meta = TRY(database.read("meta"));
  const std::int64_t last_change = big_endian(TRY(database.tree().last_key("key")));
  const std::int64_t revision = std::max(
      {std::int64_t{1}, last_change, big_endian(meta["finishedCompactRev"]), big_endian(meta["scheduledCompactRev"])});
  // Not the standby's own accounts, since each member has salted the operator's password for itself.
  Accounts content;
  if (TRY(is_standby(database))) content.buckets = TRY(as_in_source(database));
  return Position{revision, static_cast<std::uint64_t>(big_endian(meta["consistent_index"])),
                  stable_hash(bytes_of(revision) + content.encode())};
}

}  // namespace etcdop::datadir
