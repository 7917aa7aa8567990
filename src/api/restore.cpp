#include "api/restore.h"

#include "api/cluster.h"
#include "api/reader.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

void read_target(Reader& spec, RestoreSpec& restore) {
  const Json& given = spec.raw("etcdCluster");
  Json name = Json::object();
  Json rest = Json::object();
  if (given.is_object())
    for (const auto& [key, value] : given.items()) (lower_case(key) == "name" ? name : rest)[key] = value;
  restore.cluster = Reader(name, spec.path_of("etcdCluster"), spec.findings()).name("name");
  if (restore.cluster.empty()) spec.refuse("etcdCluster.name", "is required: the cluster to restore into");
  if (rest.empty() || restore.cluster.empty()) return;

  restore.cluster_spec = to_text(rest);
  Findings cluster;
  if (read_cluster_spec(rest, cluster).standby)
    cluster.errors.emplace_back("spec.standby: a standby takes its data from its source, and needs no EtcdRestore");
  check_cluster_name(restore.cluster, cluster);
  // These start with "spec." or "metadata.".
  const auto moved = [](const std::string& finding) { return "spec.etcdCluster" + finding.substr(finding.find('.')); };
  for (const std::string& error : cluster.errors) spec.findings().errors.push_back(moved(error));
  for (const std::string& ignored : cluster.ignored) spec.findings().ignored.push_back(moved(ignored));
}

void read_key_prefix(Reader& spec, RestoreSpec& restore) {
  const std::optional<std::string> prefix = spec.exact_string("keyPrefix");
  restore.key_prefix = prefix.value_or("");
  // As a template may leave it.
  if (prefix == "") spec.refuse("keyPrefix", "is empty; to replace all of the cluster's data, leave the field out");
  if (prefix && !restore.cluster_spec.empty())
    spec.refuse("etcdCluster", "must have only a name beside keyPrefix, which writes to a running cluster");
  restore.unchanged_since = spec.integer("unchangedSince", 1, INT64_MAX);
  if (restore.unchanged_since && !prefix) spec.refuse("unchangedSince", "goes only with keyPrefix");
}

}  // namespace

RestoreSpec read_restore_spec(const Json& json, Findings& findings) {
  if (!is_within_limits(json, findings)) return {};
  Reader spec(json, "spec", findings);
  RestoreSpec restore;
  read_target(spec, restore);
  restore.source = read_restore_source(spec);
  restore.point = read_point(spec, "toRevision", "toTime");
  if (!restore.point.is_latest() && !restore.source.snapshot.empty())
    spec.refuse("backup.snapshot", "is a single state, so it cannot go with toRevision or toTime");
  read_key_prefix(spec, restore);
  restore.keep_replaced = spec.boolean("keepReplaced").value_or(true);
  if (const auto seconds = spec.integer("ttlSecondsAfterFinished", 0, INT32_MAX))
    restore.time_to_live = std::chrono::seconds(*seconds);
  return restore;
}

std::string restore_id(const std::string& name, const RestoreSpec& spec) {
  const BackupSource& source = spec.source;
  const std::string& path = source.storage.path;
  const std::string bare_path = path.contains("://") ? path.substr(path.find("://") + 3) : path;
  std::vector<std::string> parts{name, source.storage.type, bare_path, source.backup, source.snapshot};
  if (spec.point.revision) parts.push_back("revision " + std::to_string(*spec.point.revision));
  if (spec.point.time) parts.push_back("time " + std::to_string(spec.point.time->time_since_epoch().count()));
  if (source.cluster_id) parts.push_back("cluster " + to_hex(*source.cluster_id));
  if (!spec.key_prefix.empty()) parts.push_back("prefix " + spec.key_prefix);
  return to_hex(stable_hash(join(parts, "\n")));
}

}  // namespace etcdop::api
