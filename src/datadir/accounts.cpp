#include "datadir/accounts.h"

#include <bit>

#include "datadir/page.h"
#include "datadir/protobuf.h"

namespace etcdop::datadir {
namespace {

constexpr std::uint64_t kAccountsVersion = 1;
constexpr int kVersionField = 1, kEntryField = 2;
constexpr int kEntryBucket = 1, kEntryKey = 2, kEntryValue = 3;
constexpr std::size_t kMostAccountBytes = 64 << 20;

Accounts no_accounts() { return {{{"auth", {}}, {"authRoles", {}}, {"authUsers", {}}}}; }

// Keys are stored by revision, whose first byte is zero. Leases are stored by ID, which their value starts with too.
bool may_lead_to_accounts(const Page& page) {
  constexpr std::size_t kRevisionSize = 17;
  if (!page.is_branch() && !page.is_leaf()) return false;
  if (page.count() == 0 || page.holds_buckets()) return true;
  if (page.is_branch()) {
    const std::string_view key = slice(page.bytes, Page::kHeaderSize + page.field(0, 0), page.field(0, 1));
    return key.size() < kRevisionSize || key.front() != '\0';
  }
  const std::string_view key = page.key(0);
  const bool is_lease = key.size() == sizeof(std::int64_t) && page.value(0).starts_with('\x08');
  return !is_lease && (key.size() < kRevisionSize || key.front() != '\0');
}

}  // namespace

Result<Accounts> Accounts::read(const Tree& tree) {
  Accounts accounts = no_accounts();
  for (auto& [name, bucket] : accounts.buckets) bucket = TRY(tree.read(name));
  return accounts;
}

std::string Accounts::encode() const {
  std::string bytes = encode_field(kVersionField, kAccountsVersion);
  for (const auto& [name, bucket] : buckets) {
    for (const auto& [key, value] : bucket) {
      bytes += encode_field(kEntryField, encode_field(kEntryBucket, name) + encode_field(kEntryKey, key) +
                                             encode_field(kEntryValue, value));
    }
  }
  return bytes;
}

Result<Accounts> Accounts::decode(std::string_view bytes) {
  if (number_field(bytes, kVersionField) != kAccountsVersion)
    return fail(Code::Unsupported, "the users and roles of the standby's source are in an unknown format");
  Accounts accounts = no_accounts();
  for (const std::string_view entry : bytes_fields(bytes, kEntryField))
    accounts.buckets[std::string(bytes_field(entry, kEntryBucket))].emplace(bytes_field(entry, kEntryKey),
                                                                            bytes_field(entry, kEntryValue));
  return accounts;
}

std::string Accounts::state() const {
  Bucket auth = buckets.at("auth");
  return (auth["authEnabled"] == "\1" ? "on-" : "off-") +
         std::to_string(std::byteswap(number_at<std::uint64_t>(auth["authRevision"], 0)));
}

Result<> AccountFinder::add(std::string_view bytes) {
  pending_.append(bytes);
  if (page_size_ == 0 && pending_.size() >= meta::kSize)
    page_size_ = std::clamp<std::size_t>(number_at<std::uint32_t>(pending_, meta::kPageSize), 512, 65536);
  std::string_view rest = pending_;
  for (; page_size_ > 0 && rest.size() >= page_size_; rest.remove_prefix(page_size_), ++next_id_) {
    const Page page{rest.substr(0, page_size_)};
    if (page.id() == next_id_ && may_lead_to_accounts(page))
      keep_through_ = std::max(keep_through_, next_id_ + page.overflow());
    if (next_id_ <= keep_through_) pages_.emplace(next_id_, page.bytes);
  }
  pending_.erase(0, pending_.size() - rest.size());
  if (pages_.size() * page_size_ <= kMostAccountBytes) return {};
  return fail(Code::Unsupported, "its users and roles take over 64 MiB, which is the limit");
}

Result<Accounts> AccountFinder::finish() const {
  if (next_id_ < 2) return malformed_database();
  const std::string meta = TRY(newer_meta(pages_.at(0).substr(0, meta::kSize), pages_.at(1).substr(0, meta::kSize)));
  const auto page = [&](std::uint64_t id) -> Result<std::string> {
    std::string bytes;
    for (std::uint64_t next = id; next <= id + Page{bytes}.overflow(); ++next) {
      if (!pages_.contains(next)) return malformed_database();
      bytes += pages_.at(next);
    }
    return bytes;
  };
  return Accounts::read({number_at<std::uint64_t>(meta, meta::kRoot), page});
}

}  // namespace etcdop::datadir
