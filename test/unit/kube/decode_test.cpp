#include "kube/decode.h"

#include <gmock/gmock.h>

namespace etcdop::kube {
namespace {

std::vector<Json> items_of(const std::string& list) {
  std::vector<Json> items;
  EXPECT_TRUE(decode_list(list, [&](const Json& item) { items.push_back(item); }));
  return items;
}

TEST(Decode, AListGivesItsItemsAndTheRest) {
  const std::string first = R"({"items": [{"a": [[], {}]}], "n": [null, true, -1, 18446744073709551615, 0.5, "x"]})";
  const std::string list = R"({"other": [{"a": 1}], "items": [)" + first + R"(, {}], "metadata": {"continue": "c"}})";
  EXPECT_THAT(items_of(list), testing::ElementsAre(Json::parse(first), Json::object()));
  EXPECT_EQ(decode_list(list, [](const Json&) {}).value(),
            Json::parse(R"({"other": [{"a": 1}], "items": [], "metadata": {"continue": "c"}})"));
  for (const char* broken : {"", "[]", "{}", R"({"items": [{})"}) EXPECT_FALSE(decode_list(broken, [](const Json&) {}));
}

TEST(Decode, ManagedFieldsAreDroppedOnlyFromTheMetadata) {
  const std::string object =
      R"({"metadata": {"managedFields": [{"a": {}}], "name": "n"}, "spec": {"managedFields": [1]}})";
  const Json expected =
      Json::parse(R"({"metadata": {"managedFields": null, "name": "n"}, "spec": {"managedFields": [1]}})");
  EXPECT_EQ(decode_object(object).value(), expected);
  EXPECT_EQ(decode_event(R"({"object": )" + object + "}").object, expected);
  EXPECT_THAT(items_of(R"({"items": [)" + object + "]}"), testing::ElementsAre(expected));
}

TEST(Decode, AnObjectThatIsTooDeepIsCutAlikeWhereverItComesFrom) {
  const std::string object = R"({"spec": )" + std::string(200'000, '[') + std::string(200'000, ']') + R"(, "z": 1})";
  const Json read = decode_object(object).value();
  EXPECT_TRUE(is_deeper_than(read, kDeepestJson - 1));
  EXPECT_FALSE(is_deeper_than(read, kDeepestJson));
  EXPECT_EQ(integer_at(read, {"z"}), 1);
  EXPECT_EQ(decode_event(R"({"type": "ADDED", "object": )" + object + "}").object, read);
  EXPECT_THAT(items_of(R"({"items": [)" + object + ", {}]}"), testing::ElementsAre(read, Json::object()));
  EXPECT_EQ(parse_json(object).error().message, "nested more than 128 levels deep");
}

}  // namespace
}  // namespace etcdop::kube
