// The CRDs are the schema. The API reference is made from them, and this holds the parsers and the statuses to them.

#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>
#include <filesystem>
#include <regex>

#include "api/backup.h"
#include "api/backup_status.h"
#include "api/cluster.h"
#include "api/cluster_status.h"
#include "api/external.h"
#include "api/misplaced.h"
#include "api/query.h"
#include "api/restore.h"
#include "api/user.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

using Paths = std::set<std::string>;
using Parser = std::function<void(const Json& spec, Findings& findings)>;

YAML::Node schema_of(const std::string& plural, const std::string& part) {
  return YAML::LoadFile("deploy/crds/" + plural +
                        ".yaml")["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part];
}

// A parser can know only keys that its source spells out.
const std::set<std::string>& words_in_parsers() {
  static const std::set<std::string> words = [] {
    const std::regex word("[A-Za-z][A-Za-z0-9]*");
    std::set<std::string> found;
    for (const auto& file : std::filesystem::directory_iterator("src/api")) {
      for (const std::string& piece : split(read_file(file.path()).value(), '"'))
        if (std::regex_match(piece, word)) found.insert(lower_case(piece));
    }
    return found;
  }();
  return words;
}

class SpecComparison {
 public:
  explicit SpecComparison(Parser parser) : parser_(std::move(parser)) {}

  void compare(const YAML::Node& schema, const Json::json_pointer& place) {
    Paths declared;
    for (const auto& property : schema["properties"]) {
      const auto key = property.first.as<std::string>();
      declared.insert(lower_case(key));
      EXPECT_TRUE(is_known(place / key)) << "no parser reads spec" << (place / key);
      EXPECT_NE(place_of_key(key), "") << "spec" << (place / key) << " would be ignored in another place";
      compare_values(property.second, place / key);
      if (property.second["properties"]) compare(property.second, place / key);
    }
    // An EtcdRestore's may hold a cluster's whole spec, which the other CRD declares.
    if (place.to_string() == "/etcdCluster" && schema["x-kubernetes-preserve-unknown-fields"]) return;
    for (const std::string& word : words_in_parsers())
      EXPECT_TRUE(declared.contains(word) || !is_known(place / word)) << "the CRD lacks spec" << (place / word);
  }

 private:
  [[nodiscard]] Findings parse(const Json::json_pointer& place, const Json& value) const {
    Json spec;
    spec[place] = value;
    // These parts are read only beside another field.
    for (const std::string type : {"S3", "ABS", "GCS", "OSS"})
      if (place.to_string().starts_with("/" + lower_case(type) + "/"))
        spec["storageType"] = spec["backupStorageType"] = type;
    if (place.parent_pointer().to_string() == "/etcdCluster") spec["etcdCluster"].emplace("name", "db");
    Findings findings;
    parser_(spec, findings);
    return findings;
  }

  static std::string path_of(const Json::json_pointer& place) {
    return "spec" + join(split(place.to_string(), '/'), ".");
  }

  [[nodiscard]] bool is_known(const Json::json_pointer& place) const {
    const Findings findings = parse(place, 1);
    const std::string misplaced =
        path_of(place) + ": is in the wrong place; it belongs in " + place_of_key(place.back());
    const auto is_unknown = [&](const std::string& one) { return one.starts_with(path_of(place) + ": unknown field"); };
    return std::ranges::none_of(findings.ignored, is_unknown) && !std::ranges::contains(findings.errors, misplaced);
  }

  [[nodiscard]] bool refuses(const Json::json_pointer& place, const Json& value) const {
    return std::ranges::any_of(parse(place, value).errors, [&](const std::string& error) {
      return error.starts_with(path_of(place) + ": must be");
    });
  }

  void compare_values(const YAML::Node& schema, const Json::json_pointer& place) const {
    const auto type = schema["type"].as<std::string>("");
    if (type == "boolean") {
      EXPECT_TRUE(!refuses(place, true) && refuses(place, "text")) << "spec" << place << " is a boolean in the CRD";
    }
    for (const auto& [bound, beyond] : {std::pair("minimum", -1), {"maximum", 1}}) {
      if (!schema[bound]) continue;
      const auto limit = schema[bound].as<std::int64_t>();
      EXPECT_TRUE(!refuses(place, limit) && refuses(place, limit + beyond))
          << "spec" << place << " has another " << bound;
    }
    for (const auto& choice : schema["enum"]) EXPECT_FALSE(refuses(place, choice.as<std::string>())) << "spec" << place;
  }

  Parser parser_;
};

TEST(Schema, EachParserReadsWhatItsCrdDeclaresAndNoMore) {
  const std::map<std::string, Parser> parsers{{"etcdclusters", read_cluster_spec},
                                              {"etcdbackups", read_backup_spec},
                                              {"etcdrestores", read_restore_spec},
                                              {"etcdqueries", read_query_spec},
                                              {"etcdusers", std::bind_front(read_user_spec, "name")},
                                              {"externaletcds", std::bind_front(read_external_spec, "name")}};
  for (const auto& [plural, parser] : parsers) {
    SCOPED_TRACE(plural);
    SpecComparison(parser).compare(schema_of(plural, "spec"), Json::json_pointer());
  }
}

void add_paths(const Json& json, const std::string& path, Paths& paths) {
  paths.insert(path);
  if (json.is_array())
    for (const Json& item : json) add_paths(item, path, paths);
  if (!json.is_object()) return;
  for (const auto& [key, value] : json.items()) add_paths(value, join({path, key}, "."), paths);
}

void add_paths(const YAML::Node& schema, const std::string& path, Paths& paths) {
  if (schema["items"]) return add_paths(schema["items"], path, paths);
  paths.insert(path);
  for (const auto& property : schema["properties"])
    add_paths(property.second, path + "." + property.first.as<std::string>(), paths);
}

// `by_controller` has the fields that are added to a status as it is written.
void expect_declared(const std::string& plural, const auto& status, Paths by_controller) {
  Paths declared;
  add_paths(schema_of(plural, "status"), "status", declared);
  add_paths(to_json(status, {}, Time(1s)), "status", by_controller);
  by_controller.insert("status.observedGeneration");
  Paths differences;
  std::ranges::set_symmetric_difference(declared, by_controller, std::inserter(differences, differences.end()));
  EXPECT_THAT(differences, testing::IsEmpty()) << plural;
}

TEST(Schema, EachStatusHasTheFieldsThatItsCrdDeclares) {
  const Time time(1s);
  const Conditions conditions{{.message = "m"}};
  expect_declared("etcdclusters",
                  ClusterStatus{{},
                                "r",
                                true,
                                1,
                                "s",
                                "s",
                                {"a"},
                                {"b"},
                                "v",
                                "v",
                                "s",
                                1,
                                "a",
                                {{"a", 1, {}, "n", "v", "1", "1"}},
                                {{"t", "m"}},
                                Recovery{time, "s", 1, "l"},
                                IncidentStatus{"i", time, {"a"}},
                                {{"s", "", time}, {"", "p"}},
                                conditions,
                                {{"a"}},
                                Headline{{}, "m", "n"},
                                StandbyStatus{"s", 1, 1, 1, time}},
                  {});
  const TransferStatus transfer{Phase::Queued, true, "r", conditions};
  const Paths progress{"status.progress", "status.progress.bytes", "status.progress.totalBytes"};
  expect_declared("etcdbackups",
                  BackupStatus{transfer,
                               "v",
                               1,
                               time,
                               {"o", 1, 1, "s", 1s, 1},
                               time,
                               1,
                               time,
                               1,
                               BackupStatus::ChangeLog{"t", true, 1, time, {{1, time, 1, time, 1}}},
                               time,
                               Verification{time, 1, 1, 1},
                               time,
                               {"s", time}},
                  progress);
  expect_declared("etcdrestores",
                  RestoreStatus{transfer, "o", "s", 1, time, "r", "b", time, time, "h", 1, KeyCounts{1, 1, 1, 1}},
                  progress);
  expect_declared("etcdqueries", QueryStatus{transfer, "p", "f"}, progress);
  expect_declared("etcdusers", UserStatus{"c", "u", conditions}, {});
}

}  // namespace
}  // namespace etcdop::api
