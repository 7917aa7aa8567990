#include "api/query.h"

#include "base/json.h"

namespace etcdop::api {

QuerySpec read_query_spec(const Json& json, Findings& findings) {
  constexpr std::size_t kHashDigits = 64;
  if (!is_within_limits(json, findings)) return {};
  Reader spec(json, "spec", findings);
  const std::string type = spec.choice("queryType", {"History", "Diff"});
  if (type.empty()) spec.refuse("queryType", "is required: History or Diff");
  Reader source = spec.object("backupSource");
  const std::optional<std::string> key = spec.exact_string("key");
  const std::optional<std::string> prefix = spec.exact_string("prefix");
  QuerySpec query{.is_diff = type == "Diff",
                  .source = read_restore_source(source),
                  .key = key.value_or(""),
                  .prefix = prefix.value_or(""),
                  .from = read_point(spec, "fromRevision", "fromTime"),
                  .to = read_point(spec, "toRevision", "toTime"),
                  .cluster = spec.object("etcdCluster").name("name"),
                  .shows_values = spec.boolean("showValues").value_or(false),
                  .reader_token_hash = spec.string("readerTokenHash")};
  if (key && prefix) spec.refuse("prefix", "give either this or key");
  if (key == "") spec.refuse("key", "cannot be empty");
  if (!query.is_diff && (!query.to.is_latest() || !query.cluster.empty()))
    spec.refuse("queryType",
                "a History runs to the end of the backup, so it takes no toRevision, toTime or etcdCluster");
  if (!query.cluster.empty() && !query.to.is_latest())
    spec.refuse("etcdCluster", "give either this, or toRevision or toTime");
  if (query.reader_token_hash.size() != kHashDigits ||
      query.reader_token_hash.find_first_not_of("0123456789abcdef") != std::string::npos)
    spec.refuse("readerTokenHash", "is required: a SHA-256 in hexadecimal");
  return query;
}

}  // namespace etcdop::api
