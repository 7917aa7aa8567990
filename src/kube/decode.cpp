#include "kube/decode.h"

#include <vector>

namespace etcdop::kube {
namespace {

void cut_below(Json& json, int levels) {
  if (!json.is_structured()) return;
  if (levels == 0) {
    json = nullptr;
    return;
  }
  for (Json& child : json) cut_below(child, levels - 1);
}

// The library can filter while it parses, but that takes quadratic time on a map of many maps.
class ListBuilder : public Json::json_sax_t {
 public:
  ListBuilder(Json& list, const std::function<void(const Json& item)>& receive) : list_(list), receive_(receive) {}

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
  bool start_object(std::size_t /*size*/) override { return add(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return add(Json::array()); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool end_object() override {
    Json& object = *open_.back();
    open_.pop_back();
    if (open_.size() == 2 && open_.back() == &at(list_, {"items"}) && open_.back()->is_array()) {
      cut_below(object, kDeepestJson);
      receive_(object);
      open_.back()->clear();
    }
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool add(Json value) {
    Json& slot = open_.empty()              ? list_
                 : open_.back()->is_array() ? open_.back()->emplace_back()
                                            : (*open_.back())[key_];
    slot = std::move(value);
    if (slot.is_structured()) open_.push_back(&slot);
    return true;
  }

  Json& list_;
  const std::function<void(const Json& item)>& receive_;
  std::vector<Json*> open_;  // the maps and lists that have begun and not ended, outermost first
  std::string key_;
};

}  // namespace

Result<Json> decode_object(std::string_view body) {
  Json object = Json::parse(body, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return fail(Code::Unavailable, "the API server's answer is not a JSON object");
  cut_below(object, kDeepestJson);
  return object;
}

WatchEvent decode_event(std::string_view line) {
  Json event = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!event.is_object()) return {};
  cut_below(event["object"], kDeepestJson);
  return {string_at(event, {"type"}), std::move(event["object"])};
}

Result<Json> decode_list(std::string_view body, const std::function<void(const Json& item)>& receive) {
  Json list;
  ListBuilder builder(list, receive);
  // Anything else, taken for an empty list, would read as if every object had been deleted.
  if (!Json::sax_parse(body, &builder) || !list.contains("items"))
    return fail(Code::Unavailable, "the API server's answer is not a list");
  return list;
}

}  // namespace etcdop::kube
