#include "unit/fuzz/mutator.h"

#include "base/json.h"
#include "base/text.h"

namespace etcdop::fuzz {

void Mutator::change(std::string& bytes) {
  static const std::vector<std::string> words = split(
      "0 -1 60 4294967296 9223372036854775807 99999999999999999999 1e999 . , - / * : = # \" ' [ ] { } \\ \n "
      "\r\n \t \xff\xff\xff\xff\xff\xff\xff\xff\x7f \xef\xbb\xbf Ei d",
      ' ');
  const std::size_t at = below(bytes.size() + 1);
  const std::size_t kind = below(6);
  if (kind == 0 && at < bytes.size()) bytes[at] = static_cast<char>(dice_());
  if (kind == 1) bytes.erase(at, 1 + below(8));
  if (kind == 2) bytes.insert(at, one_of(words));
  if (kind == 3) bytes.replace(at, 1 + below(3), one_of(words));
  if (kind == 4) bytes.insert(at, bytes.substr(below(bytes.size() + 1), below(32)));
  if (kind == 5 && below(4) == 0) bytes.resize(at);
}

void Mutator::change(Json& json) {
  static const Json oddities =
      Json::parse(R"([null, true, 0, -1, 3.5, 1e300, 9223372036854775807, 18446744073709551615, "", "x", [], [null],
                        [[]], {}, {"": null}, {"name": 1}])");
  std::vector<Json*> nodes{&json};
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (!nodes[index]->is_structured()) continue;
    for (Json& child : *nodes[index]) nodes.push_back(&child);
  }
  Json& node = *one_of(nodes);
  const std::size_t kind = below(4);
  if (kind == 0)
    node = one_of(oddities);
  else if (node.is_string() && kind < 3)
    change(node.get_ref<std::string&>());
  else if (node.is_object() && !node.empty() && kind < 3)
    node.erase(std::next(node.begin(), static_cast<std::ptrdiff_t>(below(node.size()))));
  else
    node = Json(*one_of(nodes));
}

}  // namespace etcdop::fuzz
