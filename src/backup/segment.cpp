#include "backup/segment.h"

#include <openssl/sha.h>

namespace etcdop::backup {
namespace {

constexpr std::string_view kSegmentMagic = "etcdclog";
constexpr char kSegmentVersion = 2;
constexpr std::int64_t kLeaseUpdateMark = 0;  // where a revision has its number

std::string checksum(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return hash;
}

void add_number(std::string& bytes, std::int64_t number) {
  auto rest = static_cast<std::uint64_t>(number);
  for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
  bytes += static_cast<char>(rest);
}

void add_text(std::string& bytes, std::string_view text) {
  add_number(bytes, std::ssize(text));
  bytes += text;
}

void add_lifetimes(std::string& bytes, const Lifetimes& lifetimes) {
  add_number(bytes, std::ssize(lifetimes));
  for (const auto& [lease, lifetime] : lifetimes) {
    add_number(bytes, lease);
    add_number(bytes, lifetime.count());
  }
}

// Once it has met a fault it reads only zeros, so one check at the end is enough.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::int64_t number() {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<std::int64_t>(number);
    }
    require(false);
    return 0;
  }
  // Of things that take at least a byte each.
  std::int64_t count() {
    const std::int64_t count = number();
    require(count >= 0 && count <= std::ssize(rest_));
    return sound_ ? count : 0;
  }
  std::string text() {
    const std::int64_t size = count();
    std::string text(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return text;
  }
  void require(bool holds) {
    sound_ = sound_ && holds;
    if (!sound_) rest_ = {};
  }
  [[nodiscard]] bool sound() const { return sound_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool sound_ = true;
};

Lifetimes read_lifetimes(Cursor& cursor) {
  Lifetimes lifetimes;
  for (std::int64_t left = cursor.count(); left > 0 && cursor.sound(); --left) {
    const etcd::LeaseId lease = cursor.number();
    lifetimes[lease] = std::chrono::seconds(cursor.number());
  }
  return lifetimes;
}

LeaseUpdate read_lease_update(Cursor& cursor) {
  return {Time(Duration(cursor.number())), cursor.number(), cursor.number(), cursor.number() != 0,
          read_lifetimes(cursor)};
}

Revision read_revision(Cursor& cursor, std::int64_t number, char version) {
  Revision revision{.number = number, .time = Time(Duration(cursor.number()))};
  if (version >= 2) revision.after = Time(Duration(cursor.number()));
  for (std::int64_t left = cursor.count(); left > 0 && cursor.sound(); --left) {
    auto& [is_delete, item] = revision.changes.emplace_back();
    item.key = cursor.text();
    item.mod_revision = revision.number;
    item.version = cursor.number();
    is_delete = item.version == 0;
    if (is_delete) continue;
    item.create_revision = cursor.number();
    item.lease = cursor.number();
    item.value = cursor.text();
  }
  cursor.require(revision.number > 0 && !revision.changes.empty());
  return revision;
}

}  // namespace

std::int64_t Revision::weight() const {
  std::size_t bytes = sizeof(Revision);
  for (const etcd::Change& change : changes) bytes += sizeof change + change.item.key.size() + change.item.value.size();
  return static_cast<std::int64_t>(bytes);
}

std::string encode(const Segment& segment) {
  std::string bytes = std::string(kSegmentMagic) + kSegmentVersion;
  add_text(bytes, segment.timeline);
  add_lifetimes(bytes, segment.lifetimes);
  for (const Revision& revision : segment.revisions) {
    add_number(bytes, revision.number);
    add_number(bytes, revision.time.time_since_epoch().count());
    add_number(bytes, revision.after.value_or(revision.time).time_since_epoch().count());
    add_number(bytes, std::ssize(revision.changes));
    for (const auto& [is_delete, item] : revision.changes) {
      add_text(bytes, item.key);
      add_number(bytes, is_delete ? 0 : item.version);
      if (is_delete) continue;
      add_number(bytes, item.create_revision);
      add_number(bytes, item.lease);
      add_text(bytes, item.value);
    }
  }
  for (const auto& [time, from_revision, to_revision, is_whole, lifetimes] : segment.lease_updates) {
    for (const std::int64_t number : {kLeaseUpdateMark, time.time_since_epoch().count(), from_revision, to_revision})
      add_number(bytes, number);
    add_number(bytes, is_whole ? 1 : 0);
    add_lifetimes(bytes, lifetimes);
  }
  bytes += checksum(bytes);
  return bytes;
}

Result<Segment> decode_segment(std::string_view bytes) {
  constexpr std::size_t kSegmentHeadSize = kSegmentMagic.size() + 1;
  if (bytes.size() < kSegmentHeadSize + SHA256_DIGEST_LENGTH) return fail(Code::Corrupt, "it is truncated");
  if (!bytes.starts_with(kSegmentMagic))
    return fail(Code::Corrupt, "it has been altered: it does not start as a segment");
  const std::string_view body = bytes.substr(0, bytes.size() - SHA256_DIGEST_LENGTH);
  if (checksum(body) != bytes.substr(body.size()))
    return fail(Code::Corrupt, "it has been altered or truncated: it does not match its SHA-256 checksum");
  const char version = body[kSegmentMagic.size()];
  if (version < 1 || version > kSegmentVersion)
    return fail(Code::Unsupported, "its format needs a newer etcd-operator");

  Cursor cursor(body.substr(kSegmentHeadSize));
  Segment segment{.timeline = cursor.text(), .lifetimes = read_lifetimes(cursor)};
  do {
    const std::int64_t number = cursor.number();
    if (number == kLeaseUpdateMark && version >= 2) {
      segment.lease_updates.push_back(read_lease_update(cursor));
      continue;
    }
    Revision revision = read_revision(cursor, number, version);
    cursor.require(segment.revisions.empty() ||
                   (revision.number > 0 && revision.number - 1 == segment.revisions.back().number));
    segment.revisions.push_back(std::move(revision));
  } while (!cursor.at_end());
  if (!cursor.sound()) return fail(Code::Corrupt, "it has been altered: it is not well formed");
  return segment;
}

}  // namespace etcdop::backup
