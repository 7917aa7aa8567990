#pragma once

#include <functional>

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// The keys of a range in order, a page at a time.
class KeyStream {
 public:
  using Reader = std::function<Result<etcd::Page>(const etcd::KeyRange& rest, std::int64_t limit)>;

  KeyStream(etcd::KeyRange keys, Reader read, std::int64_t most_at_once = 16'384)
      : rest_(std::move(keys)), read_(std::move(read)), most_at_once_(most_at_once) {}
  // Of a cluster that has other clients, in pages that do not hold them up. Revision 0 is the present.
  static KeyStream of_cluster(const etcd::Client& member, etcd::KeyRange keys, std::int64_t revision);

  // Null at the end. It is valid until the next call.
  Result<const etcd::KeyValue*> front();
  void pop() { ++next_; }
  // Passes over all that come before `key`. Null if there is no such key.
  Result<const etcd::KeyValue*> seek(const std::string& key);

 private:
  static constexpr std::int64_t kLeastAtOnce = 16;  // of up to 1.5 MiB each

  etcd::KeyRange rest_;
  Reader read_;
  std::int64_t most_at_once_;
  std::int64_t limit_ = kLeastAtOnce;
  etcd::Page page_{.more = true};
  std::size_t next_ = 0;
};

// Null stands for a key that does not exist. Revisions do not count, since no write can set them.
bool has_same_content(const etcd::KeyValue* one, const etcd::KeyValue* other);
// Calls `visit` for each key whose content differs.
Result<> for_each_difference(KeyStream& one, KeyStream& other,
                             const std::function<Result<>(const etcd::KeyValue*, const etcd::KeyValue*)>& visit);

// How a page of a scratch etcd's keys is asked for, and comes back.
struct PageRequest {
  etcd::KeyRange keys;
  std::int64_t limit = 0;
  bool is_set_aside = false;
};
struct LeasedPage {
  etcd::Page page;
  Lifetimes lifetimes;  // that its leases have in the snapshot
};
std::string encode(const PageRequest& request);
std::string encode(const LeasedPage& page);
Result<PageRequest> decode_page_request(std::string_view text);
Result<LeasedPage> decode_page(std::string_view text);

}  // namespace etcdop::backup
