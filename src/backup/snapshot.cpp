#include "backup/snapshot.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <optional>

#include "api/version.h"
#include "datadir/page.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

using datadir::kBoltMagic;
using datadir::number_at;
using datadir::Page;
using datadir::slice;
namespace meta = datadir::meta;

constexpr std::size_t kTrailerSize = 32;

// etcd's keys in the bucket "key" start with their revision, big-endian.
std::int64_t revision_of(std::string_view key) {
  return std::max<std::int64_t>(0, std::byteswap(number_at<std::int64_t>(key, 0)));
}

// A few kilobytes of zstd, or a server that poses as etcd, can go on for ever. The head says how large the database
// is, and a copy of its file may have grown somewhat beyond that.
Result<> check_size(std::int64_t size, std::string_view head) {
  constexpr std::int64_t kLargest = std::int64_t{64} << 30;
  constexpr std::int64_t kGrowth = 256 << 20;
  const std::int64_t declared = size_by_head(head);
  if (declared > kLargest) return fail(Code::Corrupt, "the snapshot says that it has over 64 GiB, which is the limit");
  if (size <= (2 * declared) + kGrowth) return {};
  return fail(Code::Corrupt,
              "the snapshot goes on far beyond the " + std::to_string(declared) + " bytes that it says it has");
}

// Pages come in file order, live and free ones mixed. So this notes a little about each, and walks the tree at the end.
class Inspector {
 public:
  void add(std::string_view bytes) {
    pending_.append(bytes);
    if (page_size_ == 0 && pending_.size() >= 512)
      page_size_ = std::clamp<std::size_t>(number_at<std::uint32_t>(pending_, meta::kPageSize), 512, 65536);
    std::string_view rest = pending_;
    for (; page_size_ > 0 && rest.size() >= kLookAhead * page_size_; rest.remove_prefix(page_size_)) note(rest);
    pending_.erase(0, pending_.size() - rest.size());
  }

  Result<Contents> finish() {
    for (std::string_view rest = pending_; page_size_ > 0 && rest.size() >= page_size_; rest.remove_prefix(page_size_))
      note(rest);
    // etcd has about a dozen buckets, so their tree has one or two levels.
    Contents contents;
    bool has_keys = false;
    for (const std::uint64_t id : root_children_.empty() ? std::vector{root_} : root_children_) {
      const auto found = bucket_leaves_.find(id);
      if (found == bucket_leaves_.end()) continue;
      contents.minor = std::max(contents.minor, found->second.minor);
      for (const std::uint64_t root : found->second.version_roots)
        if (minors_.contains(root)) contents.minor = std::max(contents.minor, minors_.at(root));
      if (!found->second.last_key) continue;
      has_keys = true;
      contents.revision = follow(*found->second.last_key);
    }
    if (!has_keys) return fail(Code::Corrupt, "the object is a bbolt database, but not one of etcd 3");
    return contents;
  }

 private:
  // In pages: enough for a leaf of buckets.
  static constexpr std::size_t kLookAhead = 4;

  // A revision, or the negated ID of the page that leads to it.
  using Link = std::int64_t;
  static Link link_to(std::uint64_t page) { return -static_cast<Link>(page & INT64_MAX); }

  struct BucketLeaf {
    int minor = 0;
    std::vector<std::uint64_t> version_roots;  // of the buckets that name a version, if they have pages of their own
    std::optional<Link> last_key;
  };

  // While a cluster changes its minor, the two versions may differ.
  static int minor_in(const Page& leaf) {
    constexpr std::size_t kMostEntries = 16;
    if (leaf.count() > kMostEntries) return 0;
    return std::max(api::version_in(leaf.find("clusterVersion")).minor,
                    api::version_in(leaf.find("storageVersion")).minor);
  }

  void note(std::string_view bytes) {
    const Page page{bytes};
    const std::uint64_t id = last_keys_.size();
    last_keys_.push_back(0);
    // After large values, a leaf's last key lies in a later page.
    const auto [first, last] = awaited_keys_.equal_range(id);
    for (auto entry = first; entry != last; ++entry)
      last_keys_[entry->second.leaf] = revision_of(slice(bytes, entry->second.offset));
    awaited_keys_.erase(first, last);

    const auto transaction = number_at<std::uint64_t>(bytes, meta::kTransaction);
    if (id < 2 && number_at<std::uint32_t>(bytes, meta::kMagic) == kBoltMagic && transaction >= newest_) {
      newest_ = transaction;
      root_ = number_at<std::uint64_t>(bytes, meta::kRoot);
    }
    if (page.id() != id || page.count() == 0) return;
    if (page.is_branch()) {
      last_keys_.back() = link_to(page.child(page.count() - 1));
      for (std::size_t index = 0; id == root_ && index < page.count(); ++index)
        root_children_.push_back(page.child(index));
    } else if (page.holds_buckets()) {
      note_buckets(page);
    } else if (page.is_leaf()) {
      if (const int minor = minor_in(page); minor != 0) minors_[id] = minor;
      const std::size_t offset = page.key_offset(page.count() - 1);
      if (offset < page_size_) last_keys_.back() = revision_of(slice(bytes, offset));
      if (offset >= page_size_) awaited_keys_.insert({id + (offset / page_size_), {id, offset % page_size_}});
    }
  }

  void note_buckets(const Page& page) {
    BucketLeaf& leaf = bucket_leaves_[page.id()];
    for (const std::string_view bucket : {page.find("cluster"), page.find("meta")}) {
      if (Page{bucket}.id() != 0) leaf.version_roots.push_back(Page{bucket}.id());
      if (Page{bucket}.id() == 0) leaf.minor = std::max(leaf.minor, minor_in({slice(bucket, Page::kBucketHeaderSize)}));
    }
    const std::string_view keys = page.find("key");
    if (keys.empty()) return;
    const Page inner{slice(keys, Page::kBucketHeaderSize)};
    leaf.last_key = inner.count() > 0 ? revision_of(inner.key(inner.count() - 1)) : link_to(Page{keys}.id());
  }

  [[nodiscard]] std::int64_t follow(Link link) const {
    for (int depth = 0; depth < 64 && link < 0 && -link < std::ssize(last_keys_); ++depth) link = last_keys_[-link];
    return std::max<Link>(link, 0);
  }

  struct AwaitedKey {
    std::uint64_t leaf;
    std::size_t offset;
  };

  std::string pending_;
  std::size_t page_size_ = 0;
  std::uint64_t newest_ = 0;  // transaction, of the two meta pages
  std::uint64_t root_ = 0;
  std::deque<Link> last_keys_;  // by page
  std::multimap<std::uint64_t, AwaitedKey> awaited_keys_;
  std::vector<std::uint64_t> root_children_;
  std::map<std::uint64_t, BucketLeaf> bucket_leaves_;
  std::map<std::uint64_t, int> minors_;  // by page
};

}  // namespace

Source checked(Source snapshot, Digest& digest) {
  return [snapshot = std::move(snapshot), &digest](const Sink& sink) -> Result<> {
    pki::Sha256 hash;
    std::string head;
    std::string tail;  // not hashed yet, since it may be the trailer
    std::int64_t size = 0;
    RETURN_IF_ERROR(snapshot([&](std::string_view bytes) -> Result<> {
      head.append(bytes.substr(0, kHeadSize - head.size()));
      if (head.size() >= meta::kPageSize && number_at<std::uint32_t>(head, meta::kMagic) != kBoltMagic)
        return fail(Code::Corrupt, "this is not an etcd snapshot");
      size += std::ssize(bytes);
      RETURN_IF_ERROR(check_size(size, head));
      tail.append(bytes);
      const std::size_t body = tail.size() - std::min(tail.size(), kTrailerSize);
      hash.add(std::string_view(tail).substr(0, body));
      tail.erase(0, body);
      return sink(bytes);
    }));
    // The database is whole pages.
    if (size % 512 != kTrailerSize || size < 512) {
      return fail(Code::Corrupt, "the snapshot is truncated: it ends after " + std::to_string(size) +
                                     " bytes, without its SHA-256 checksum");
    }
    if (hash.so_far() != tail)
      return fail(Code::Corrupt, "the snapshot has been altered or truncated: it does not match its SHA-256 checksum");
    hash.add(tail);
    digest = {pki::hex_encode(hash.so_far()), size};
    return {};
  };
}

std::int64_t size_by_head(std::string_view head) {
  if (number_at<std::uint32_t>(head, meta::kMagic) != kBoltMagic) return 0;
  // The bounds keep a damaged head from overflowing. Its checksum fails later.
  const auto page_size = std::min<std::int64_t>(number_at<std::uint32_t>(head, meta::kPageSize), 1 << 16);
  return page_size *
         static_cast<std::int64_t>(std::min<std::uint64_t>(number_at<std::uint64_t>(head, meta::kPageCount), 1 << 28));
}

Source with_checksum(Source database) {
  return [database = std::move(database)](const Sink& sink) -> Result<> {
    pki::Sha256 hash;
    RETURN_IF_ERROR(database([&](std::string_view bytes) {
      hash.add(bytes);
      return sink(bytes);
    }));
    return sink(hash.so_far());
  };
}

Source inspected(Source snapshot, Contents& contents) {
  return [snapshot = std::move(snapshot), &contents](const Sink& sink) -> Result<> {
    Inspector inspector;
    RETURN_IF_ERROR(snapshot([&](std::string_view bytes) {
      inspector.add(bytes);
      return sink(bytes);
    }));
    return inspector.finish().transform([&](const Contents& found) { contents = found; });
  };
}

}  // namespace etcdop::backup
