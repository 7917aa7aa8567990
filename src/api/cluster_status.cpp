#include "api/cluster_status.h"

#include "api/names.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {

Json to_json(const ClusterStatus& status, const Json& stored, Time now) {
  Json json{{"phase", name_of(status.phase)},
            {"size", status.size},
            {"serviceName", status.service_name},
            {"clientPort", kClientPort},
            {"selector", status.selector},
            {"controlPaused", status.paused},
            {"members", Json::object()},
            {"currentVersion", status.current_version},
            {"targetVersion", status.target_version},
            {"conditions", conditions_to_json(status.conditions, at(stored, {"conditions"}), now)}};
  if (!status.reason.empty()) json["reason"] = status.reason;
  if (const auto& headline = status.headline) {
    json["state"] = name_of(headline->state);
    if (!headline->message.empty()) json["message"] = headline->message;
    if (!headline->next_step.empty()) json["nextStep"] = headline->next_step;
  }
  for (const auto& [member, reason, message, next_step] : status.problems)
    json["problems"].push_back(
        {{"member", member}, {"reason", name_of(reason)}, {"message", message}, {"nextStep", next_step}});
  if (!status.ready.empty()) json["members"]["ready"] = status.ready;
  if (!status.unready.empty()) json["members"]["unready"] = status.unready;
  if (status.cluster_id != 0) json["clusterID"] = to_hex(status.cluster_id);
  if (!status.snapshot_before_version_change.empty())
    json["snapshotBeforeVersionChange"] = status.snapshot_before_version_change;
  if (!status.leader.empty()) json["leader"] = status.leader;
  for (const MemberDetails& member : status.members) {
    json["memberDetails"].push_back({{"name", member.name},
                                     {"id", member.id == 0 ? "" : to_hex(member.id)},
                                     {"role", name_of(member.role)},
                                     {"node", member.node},
                                     {"version", member.version}});
    if (!member.db_size.empty()) json["memberDetails"].back()["dbSize"] = member.db_size;
    if (!member.quota.empty()) json["memberDetails"].back()["quota"] = member.quota;
  }
  for (const RaisedAlarm& alarm : status.alarms)
    json["alarms"].push_back({{"type", alarm.type}, {"member", alarm.member}});
  if (const auto& recovery = status.last_recovery) {
    json["lastRecovery"] = {{"time", format_time(recovery->time)}, {"source", recovery->source}};
    if (recovery->revision != 0) json["lastRecovery"]["revision"] = recovery->revision;
    if (!recovery->loss.empty()) json["lastRecovery"]["loss"] = recovery->loss;
  }
  for (const auto& [snapshot, pvc, expires] : status.safety_copies) {
    json["safetyCopies"].push_back(pvc.empty() ? Json{{"snapshot", snapshot}} : Json{{"pvc", pvc}});
    if (expires) json["safetyCopies"].back()["expires"] = format_time(*expires);
  }
  if (const auto& standby = status.standby) {
    json["standby"] = {{"source", standby->source}, {"clusterID", to_hex(standby->cluster_id)}};
    if (standby->revision != 0) json["standby"]["revision"] = standby->revision;
    if (standby->lag_seconds) json["standby"]["lagSeconds"] = *standby->lag_seconds;
    if (standby->last_change) json["standby"]["lastChange"] = format_time(*standby->last_change);
  }
  if (const auto& incident = status.incident) {
    json["incident"] = {
        {"id", incident->id},           {"since", format_time(incident->since)}, {"survivors", incident->survivors},
        {"source", incident->source},   {"revision", incident->revision},        {"loss", incident->loss},
        {"approve", incident->approve}, {"command", incident->command}};
  }
  return json;
}

}  // namespace etcdop::api
