#include "plugin/key_preview.h"

#include <format>

#include "api/restore.h"
#include "plugin/query.h"

namespace etcdop::plugin {
namespace {

constexpr std::size_t kMostKeysShown = 20;

Json query_for(const Json& restore_spec, const api::RestoreSpec& restore) {
  Json source = restore_spec;
  for (const char* key : {"etcdCluster", "keyPrefix", "toRevision", "toTime", "keepReplaced"})
    source.erase(key_in(source, key));
  Json query{{"queryType", "Diff"},
             {"backupSource", source},
             {"prefix", restore.key_prefix},
             {"etcdCluster", {{"name", restore.cluster}}}};
  if (restore.point.revision) query["fromRevision"] = *restore.point.revision;
  if (restore.point.time) query["fromTime"] = format_exact_time(*restore.point.time);
  return query;
}

}  // namespace

Result<std::optional<std::int64_t>> preview_keys(const Session& session, const Json& restore_spec) {
  using enum protocol::KeyChange::Kind;
  api::Findings ignored;
  const api::RestoreSpec restore = api::read_restore_spec(restore_spec, ignored);
  Rows rows;
  std::map<protocol::KeyChange::Kind, std::int64_t> counts;
  const auto summary = TRY(
      ask_backup(session, restore.cluster, query_for(restore_spec, restore), [&](const protocol::KeyChange& change) {
        ++counts[change.kind];
        if (rows.size() < kMostKeysShown)
          rows.push_back({change.kind == Removed ? "bring back"
                          : change.kind == Added ? "delete"
                                                 : "change back",
                          literal(change.key)});
        return Result<>();
      }));
  for (const std::string& warning : summary.warnings) note("warning: " + warning);
  if (rows.empty()) return std::nullopt;
  if (const std::int64_t more = counts[Removed] + counts[Changed] + counts[Added] - std::ssize(rows); more > 0)
    rows.push_back({"", std::format("and {} more; kubectl etcd diff lists them all", more)});
  note(table(rows, 2) + std::format("\n{} to bring back, {} to change back, {} to delete.",
                                    counted(counts[Removed], "key"), counts[Changed], counts[Added]));
  return summary.to_revision;
}

}  // namespace etcdop::plugin
