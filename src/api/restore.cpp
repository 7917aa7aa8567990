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
  read_cluster_spec(rest, cluster);
  check_cluster_name(restore.cluster, cluster);
  // These start with "spec." or "metadata.".
  const auto moved = [](const std::string& finding) { return "spec.etcdCluster" + finding.substr(finding.find('.')); };
  for (const std::string& error : cluster.errors) spec.findings().errors.push_back(moved(error));
  for (const std::string& ignored : cluster.ignored) spec.findings().ignored.push_back(moved(ignored));
}

void read_source(Reader& spec, RestoreSpec& restore) {
  const std::string type = read_storage_type(spec, "backupStorageType");
  const std::string alias = read_storage_type(spec, "storageType");
  if (!type.empty() && !alias.empty() && type != alias) spec.refuse("storageType", "disagrees with backupStorageType");
  restore.storage = read_storage(spec, "backupStorageType", type.empty() ? alias : type);
  Reader backup = spec.object("backup");
  restore.backup = backup.name("name");
  restore.snapshot = backup.string("snapshot");
  if (restore.snapshot.contains('/') || restore.snapshot.starts_with('.'))
    backup.refuse("snapshot", "must be the last part of an object's name, with no slash");
  if (!restore.snapshot.empty() && restore.backup.empty()) backup.refuse("name", "is required beside snapshot");
  if (!spec.raw("clusterID").is_null()) {
    restore.cluster_id = parse_hex(spec.string("clusterID"));
    if (!restore.cluster_id)
      spec.refuse("clusterID", "must be a cluster ID in hexadecimal, such as \"cdf818194e3a8c32\"");
  }
  if (restore.backup.empty() == restore.storage.type.empty())
    backup.refuse("name", "give either this, or backupStorageType and its block");
}

void read_point(Reader& spec, RestoreSpec& restore) {
  restore.to_revision = spec.integer("toRevision", 1, INT64_MAX);
  // An empty one, as a template may leave it, must not pass for "the latest".
  if (!spec.raw("toTime").is_null()) {
    restore.to_time = parse_time(spec.string("toTime"));
    if (!restore.to_time) spec.refuse("toTime", "must be a time with its zone, such as 2026-02-27T13:05:09Z");
  }
  if (restore.to_revision && restore.to_time) spec.refuse("toTime", "give either this or toRevision");
  if ((restore.to_revision || restore.to_time) && !restore.snapshot.empty())
    spec.refuse("backup.snapshot", "is a single state, so it cannot go with toRevision or toTime");
}

}  // namespace

RestoreSpec read_restore_spec(const Json& json, Findings& findings) {
  if (!is_within_limits(json, findings)) return {};
  Reader spec(json, "spec", findings);
  RestoreSpec restore;
  read_target(spec, restore);
  read_source(spec, restore);
  read_point(spec, restore);
  restore.encryption_secret = spec.name("encryptionSecret");
  restore.keep_replaced = spec.boolean("keepReplaced").value_or(true);
  if (const auto seconds = spec.integer("ttlSecondsAfterFinished", 0, INT32_MAX))
    restore.time_to_live = std::chrono::seconds(*seconds);
  return restore;
}

std::string restore_id(const std::string& name, const RestoreSpec& spec) {
  const std::string& path = spec.storage.path;
  const std::string bare_path = path.contains("://") ? path.substr(path.find("://") + 3) : path;
  std::vector<std::string> parts{name, spec.storage.type, bare_path, spec.backup, spec.snapshot};
  if (spec.to_revision) parts.push_back("revision " + std::to_string(*spec.to_revision));
  if (spec.to_time) parts.push_back("time " + std::to_string(spec.to_time->time_since_epoch().count()));
  if (spec.cluster_id) parts.push_back("cluster " + to_hex(*spec.cluster_id));
  return to_hex(stable_hash(join(parts, "\n")));
}

}  // namespace etcdop::api
