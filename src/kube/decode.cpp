#include "kube/decode.h"

#include <vector>

namespace etcdop::kube {
namespace {

using Receiver = std::function<void(const Json& item)>;

// The library can filter while it parses, but that takes quadratic time on a map of many maps.
class Builder : public Json::json_sax_t {
 public:
  // `wrapping` is how many maps and lists lie around each object. With `receive`, objects are a list's items.
  Builder(Json& root, std::size_t wrapping, Receiver receive = {})
      : root_(root), wrapping_(wrapping), receive_(std::move(receive)) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(string_t& name) override {
    key_ = name;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return start(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) override { return start(Json::value_t::array); }
  bool end_object() override { return end(); }
  bool end_array() override { return end(); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  Json& next_slot() {
    if (open_.empty()) return root_;
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back() : parent[key_];
  }

  bool add(Json value) {
    if (skipped_levels_ == 0) next_slot() = std::move(value);
    return true;
  }

  [[nodiscard]] bool is_unwanted() const {
    if (open_.size() >= wrapping_ + kDeepestJson) return true;
    return open_.size() == wrapping_ + 2 && key_ == "managedFields" &&
           open_.back() == &at(*open_[wrapping_], {"metadata"});
  }

  bool start(Json::value_t type) {
    if (skipped_levels_ > 0 || is_unwanted()) {
      add(nullptr);
      ++skipped_levels_;
    } else {
      open_.push_back(&(next_slot() = Json(type)));
    }
    return true;
  }

  bool end() {
    if (skipped_levels_ > 0) {
      --skipped_levels_;
      return true;
    }
    const Json& ended = *open_.back();
    open_.pop_back();
    if (receive_ && open_.size() == wrapping_ && open_.back() == &at(root_, {"items"})) {
      receive_(ended);
      open_.back()->clear();
    }
    return true;
  }

  Json& root_;
  std::size_t wrapping_;
  Receiver receive_;
  std::vector<Json*> open_;  // the maps and lists that have begun and not ended, outermost first
  std::string key_;
  std::size_t skipped_levels_ = 0;
};

}  // namespace

Result<Json> decode_object(std::string_view body) {
  Json object;
  Builder builder(object, 0);
  if (!Json::sax_parse(body, &builder) || !object.is_object())
    return fail(Code::Unavailable, "the API server's answer is not a JSON object");
  return object;
}

WatchEvent decode_event(std::string_view line) {
  Json event;
  Builder builder(event, 1);
  if (!Json::sax_parse(line, &builder) || !event.is_object()) return {};
  return {string_at(event, {"type"}), std::move(event["object"])};
}

Result<Json> decode_list(std::string_view body, const Receiver& receive) {
  Json list;
  Builder builder(list, 2, receive);
  // Anything else, taken for an empty list, would read as if every object had been deleted.
  if (!Json::sax_parse(body, &builder) || !list.contains("items"))
    return fail(Code::Unavailable, "the API server's answer is not a list");
  return list;
}

}  // namespace etcdop::kube
