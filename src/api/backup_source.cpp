#include "api/backup_source.h"

#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {

BackupSource read_backup_source(Reader& spec, std::string_view type_key, const std::string& type) {
  BackupSource source{.storage = read_storage(spec, type_key, type)};
  Reader backup = spec.object("backup");
  source.backup = backup.name("name");
  source.snapshot = backup.string("snapshot");
  if (source.snapshot.contains('/') || source.snapshot.starts_with('.'))
    backup.refuse("snapshot", "must be the last part of an object's name, with no slash");
  if (!source.snapshot.empty() && source.backup.empty()) backup.refuse("name", "is required beside snapshot");
  if (!spec.raw("clusterID").is_null()) {
    source.cluster_id = parse_hex(spec.string("clusterID"));
    if (!source.cluster_id)
      spec.refuse("clusterID", "must be a cluster ID in hexadecimal, such as \"cdf818194e3a8c32\"");
  }
  source.encryption_secret = spec.name("encryptionSecret");
  return source;
}

BackupSource read_restore_source(Reader& spec) {
  const std::string type = read_storage_type(spec, "backupStorageType");
  const std::string alias = read_storage_type(spec, "storageType");
  if (!type.empty() && !alias.empty() && type != alias) spec.refuse("storageType", "disagrees with backupStorageType");
  BackupSource source = read_backup_source(spec, "backupStorageType", type.empty() ? alias : type);
  if (source.backup.empty() == source.storage.type.empty())
    spec.refuse("backup.name", "give either this, or backupStorageType and its block");
  return source;
}

Point read_point(Reader& spec, std::string_view revision_key, std::string_view time_key) {
  Point point{spec.integer(revision_key, 1, INT64_MAX)};
  // An empty one, as a template may leave it, must not pass for "the latest".
  if (!spec.raw(time_key).is_null()) {
    point.time = parse_time(spec.string(time_key));
    if (!point.time) spec.refuse(time_key, "must be a time with its zone, such as 2026-02-27T13:05:09Z");
  }
  if (point.revision && point.time) spec.refuse(time_key, "give either this or " + std::string(revision_key));
  return point;
}

}  // namespace etcdop::api
