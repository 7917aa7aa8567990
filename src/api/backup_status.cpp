#include "api/backup_status.h"

#include "base/codec.h"

namespace etcdop::api {
namespace {

// Written also when it is zero or false, since scripts compare it.
auto& always(auto& io, const char* key, auto& value) {
  return io(key, value, [](auto known) { return std::optional(known); }, [](auto read) { return read.value_or(0); });
}

template <typename Status>
Status read_status(const Json& json) {
  auto status = unpacked<Status>(json);
  status.conditions = conditions_in(json);
  // The operator that left it has been replaced.
  std::erase_if(status.conditions, [](const Condition& one) { return one.reason == Reason::InternalError; });
  return status;
}

Json with_conditions(Json json, const Conditions& conditions, const Json& stored, Time now) {
  if (!conditions.empty()) json["conditions"] = conditions_to_json(conditions, at(stored, {"conditions"}), now);
  return json;
}

}  // namespace

void fields(auto& io, BackupStatus::Snapshot& snapshot) {
  io("object", snapshot.object)("size", snapshot.size)("revision", snapshot.revision)("sha256", snapshot.sha256);
  io("durationMilliseconds", snapshot.duration)("clusterID", snapshot.cluster_id);
}

void fields(auto& io, BackupStatus::ChangeLog& log) {
  always(io, "current", log.current)("timeline", log.timeline);
  always(io, "lagSeconds", log.lag_seconds)("earlierTimelinesFrom", log.earlier_timelines_from);
  io("earlierTimelines", log.earlier_timelines);
}

void fields(auto& io, BackupStatus::Encryption& encryption) {
  io("secret", encryption.secret)("since", encryption.since);
}

void fields(auto& io, BackupStatus& status) {
  always(io, "succeeded", status.succeeded)("phase", status.phase)("Reason", status.reason);
  io("etcdVersion", status.etcd_version)("etcdRevision", status.etcd_revision)("nextRun", status.next_run);
  io("lastSuccessDate", status.last_success)("lastSnapshot", status.last_snapshot)("changeLog", status.change_log);
  io("restorableFrom", status.restorable_from)("restorableFromRevision", status.restorable_from_revision);
  io("restorableTo", status.restorable_to)("restorableRevision", status.restorable_revision);
  io("lastVerified", status.last_verified)("lastChecked", status.last_checked)("encryption", status.encryption);
}

void fields(auto& io, RestoreStatus& status) {
  always(io, "succeeded", status.succeeded)("phase", status.phase)("reason", status.reason);
  io.within("snapshot", [&](auto& snapshot) {
    snapshot("object", status.object)("sha256", status.sha256)("revision", status.revision)("time", status.time);
  });
  io("replacedSnapshot", status.replaced_object)("completionTime", status.completion_time);
  io("failedSpecHash", status.failed_spec_hash)("startTime", status.start_time);
  io("replacedBackup", status.replaced_backup)("unchangedSince", status.unchanged_since)("keys", status.keys);
}

void fields(auto& io, QueryStatus& status) {
  always(io, "succeeded", status.succeeded)("phase", status.phase)("reason", status.reason);
  io("pod", status.pod)("fingerprint", status.fingerprint);
}

BackupStatus read_backup_status(const Json& status) { return read_status<BackupStatus>(status); }
RestoreStatus read_restore_status(const Json& status) { return read_status<RestoreStatus>(status); }
QueryStatus read_query_status(const Json& status) { return read_status<QueryStatus>(status); }

Json to_json(const BackupStatus& status, const Json& stored, Time now) {
  return with_conditions(pack(status), status.conditions, stored, now);
}

Json to_json(const RestoreStatus& status, const Json& stored, Time now) {
  return with_conditions(pack(status), status.conditions, stored, now);
}

Json to_json(const QueryStatus& status, const Json& stored, Time now) {
  return with_conditions(pack(status), status.conditions, stored, now);
}

}  // namespace etcdop::api
