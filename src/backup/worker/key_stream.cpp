#include "backup/worker/key_stream.h"

#include "base/json.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

constexpr std::size_t kBytesAtOnce = 4 << 20;
constexpr std::int64_t kMostKeysOfCluster = 2'000;

std::string bytes_at(const Json& json, std::string_view key) {
  return pki::base64_decode(string_at(json, {key})).value_or("");
}

}  // namespace

KeyStream KeyStream::of_cluster(const etcd::Client& member, etcd::KeyRange keys, std::int64_t revision) {
  const auto read = [member, revision](const etcd::KeyRange& rest, std::int64_t limit) {
    return member.range(rest, {.limit = limit, .revision = revision});
  };
  return {std::move(keys), read, kMostKeysOfCluster};
}

Result<const etcd::KeyValue*> KeyStream::front() {
  if (next_ == page_.items.size() && page_.more) {
    page_ = TRY(read_(rest_, limit_));
    next_ = 0;
    std::size_t bytes = 0;
    for (const etcd::KeyValue& item : page_.items) bytes += item.value.size();
    if (!page_.items.empty()) rest_.key = page_.items.back().key + '\0';
    // etcd counts the whole range for each page, so small pages of small keys would take quadratic time.
    limit_ = std::clamp(bytes < kBytesAtOnce ? limit_ * 2 : limit_ / 2, kLeastAtOnce, most_at_once_);
  }
  return next_ < page_.items.size() ? &page_.items[next_] : nullptr;
}

Result<const etcd::KeyValue*> KeyStream::seek(const std::string& key) {
  for (;; pop()) {
    const etcd::KeyValue* item = TRY(front());
    if (item == nullptr || item->key >= key) return item != nullptr && item->key == key ? item : nullptr;
  }
}

bool has_same_content(const etcd::KeyValue* one, const etcd::KeyValue* other) {
  if (one == nullptr || other == nullptr) return one == other;
  return one->value == other->value && one->lease == other->lease;
}

Result<> for_each_difference(KeyStream& one, KeyStream& other,
                             const std::function<Result<>(const etcd::KeyValue*, const etcd::KeyValue*)>& visit) {
  for (;;) {
    const etcd::KeyValue* left = TRY(one.front());
    const etcd::KeyValue* right = TRY(other.front());
    if (left == nullptr && right == nullptr) return {};
    if (left != nullptr && right != nullptr && left->key != right->key)
      (left->key < right->key ? right : left) = nullptr;
    if (!has_same_content(left, right)) RETURN_IF_ERROR(visit(left, right));
    if (left != nullptr) one.pop();
    if (right != nullptr) other.pop();
  }
}

std::string encode(const PageRequest& request) {
  return to_text({{"key", pki::base64_encode(request.keys.key)},
                  {"end", pki::base64_encode(request.keys.end)},
                  {"limit", request.limit},
                  {"aside", request.is_set_aside}});
}

Result<PageRequest> decode_page_request(std::string_view text) {
  const Json json = TRY(parse_json(text));
  return PageRequest{
      {bytes_at(json, "key"), bytes_at(json, "end")}, integer_at(json, {"limit"}), bool_at(json, {"aside"})};
}

std::string encode(const LeasedPage& page) {
  Json items = Json::array();
  for (const etcd::KeyValue& item : page.page.items) {
    items.push_back(
        {{"key", pki::base64_encode(item.key)}, {"value", pki::base64_encode(item.value)}, {"mod", item.mod_revision}});
    if (item.lease != 0) items.back()["lease"] = item.lease;
    if (page.lifetimes.contains(item.lease)) items.back()["lifetime"] = page.lifetimes.at(item.lease).count();
  }
  return to_text({{"items", std::move(items)}, {"more", page.page.more}});
}

Result<LeasedPage> decode_page(std::string_view text) {
  const Json json = TRY(parse_json(text));
  LeasedPage read{{.more = bool_at(json, {"more"})}};
  for (const Json& item : at(json, {"items"})) {
    const etcd::LeaseId lease = integer_at(item, {"lease"});
    read.page.items.push_back({.key = bytes_at(item, "key"),
                               .value = bytes_at(item, "value"),
                               .mod_revision = integer_at(item, {"mod"}),
                               .lease = lease});
    if (item.contains("lifetime")) read.lifetimes[lease] = std::chrono::seconds(integer_at(item, {"lifetime"}));
  }
  return read;
}

}  // namespace etcdop::backup
