#include "plugin/report.h"

#include "api/backup.h"
#include "api/format.h"
#include "api/quantity.h"
#include "base/text.h"

namespace etcdop::plugin {
namespace {

// The operator looks at a store at least every four minutes.
constexpr Duration kCheckLasts = 5min;

Json members_by_their_word(const Look& look) {
  std::uint64_t newest = 0;
  for (const SeenMember& member : look.members) newest = std::max(newest, member.status ? member.status->index : 0);
  Json members = Json::array();
  for (const SeenMember& member : look.members) {
    Json json{
        {"name", member.name}, {"role", name_of(member.role)}, {"node", member.node}, {"version", member.version}};
    if (member.id != 0) json["id"] = to_hex(member.id);
    if (!member.problem.empty()) json["problem"] = member.problem;
    if (const auto& status = member.status) {
      const std::uint64_t applied = status->applied_index != 0 ? status->applied_index : status->index;
      json.update(
          {{"lag", newest - std::min(newest, applied)}, {"revision", status->revision}, {"dbSize", status->db_size}});
      if (member.quota != 0) json["quota"] = member.quota;
      if (status->db_size_in_use != 0) json["dbSizeInUse"] = status->db_size_in_use;
      if (member.healthy && !status->errors.empty()) json["problem"] = join(status->errors, "; ");
    }
    members.push_back(std::move(json));
  }
  return members;
}

Json members_by_status(const Json& status) {
  Json members = status.contains("memberDetails") ? status["memberDetails"] : Json::array();
  for (Json& member : members) {
    for (const char* key : {"dbSize", "quota"})
      if (const auto bytes = api::parse_quantity(string_at(member, {key}))) member[key] = *bytes;
  }
  if (!members.empty()) return members;
  // All that coreos/etcd-operator tells.
  for (const char* state : {"ready", "unready"})
    for (const std::string& name : api::strings_at(at(status, {"members"}), state))
      members.push_back({{"name", name}, {"role", state}});
  return members;
}

Json certificates(const plan::Observed& observed) {
  constexpr std::array kRoles{"peer", "server", "client"};
  Json all = Json::array();
  const auto add = [&](const char* role, const std::string& secret, Time expiry, const std::string& problem) {
    Json json{{"role", role}, {"secret", secret}};
    if (expiry != Time{}) json["expires"] = format_time(expiry);
    if (!problem.empty()) json["problem"] = problem;
    all.push_back(std::move(json));
  };
  for (const plan::Credential& credential : observed.credentials)
    add(kRoles.at(std::to_underlying(credential.role)), credential.secret, credential.expiry, credential.problem);
  if (const auto& authority = observed.authority.content) add("CA", observed.authority.name, authority->expiry, "");
  return all;
}

// Its client Service, in any of its spellings.
std::string cluster_behind(const Words& endpoints) {
  constexpr std::string_view kSuffix = "-client";
  const auto endpoint = endpoints.empty() ? std::nullopt : api::parse_endpoint(endpoints.front(), false);
  const std::string service = endpoint ? endpoint->host.substr(0, endpoint->host.find('.')) : "";
  return service.ends_with(kSuffix) ? service.substr(0, service.size() - kSuffix.size()) : "";
}

std::string schedule_of(const Json& spec, const api::BackupSpec& read) {
  const Json& policy = at(spec, {key_in(spec, "backupPolicy")});
  if (bool_at(policy, {key_in(policy, "continuous")})) return "continuous";
  if (read.schedule.cron) return string_at(policy, {key_in(policy, "schedule")});
  return read.schedule.periodic() ? "every " + format_duration(read.schedule.interval) : "once";
}

// A status quotes etcd's log, which must not be able to drive the terminal.
void blank_control_characters(Json& json) {
  if (json.is_string())
    std::ranges::replace_if(
        json.get_ref<std::string&>(), [](unsigned char byte) { return std::iscntrl(byte) != 0; }, ' ');
  if (json.is_structured()) std::ranges::for_each(json, blank_control_characters);
}

void copy_present(const Json& from, Json& to, std::initializer_list<const char*> keys) {
  for (const char* key : keys)
    if (from.contains(key)) to[key] = from[key];
}

}  // namespace

Json cluster_report(const Json& cluster, const Result<Look>& look) {
  const Json& status = at(cluster, {"status"});
  Json report{{"kind", at(cluster, {"kind"})},
              {"namespace", at(cluster, {"metadata", "namespace"})},
              {"name", name_of(cluster)},
              {"conditions", Json::array()}};
  copy_present(status, report,
               {"clusterID", "conditions", "incident", "lastRecovery", "alarms", "state", "message", "nextStep",
                "problems", "standby"});
  const Json& seen = at(status, {"observedGeneration"});
  report["operatorIsBehind"] = status.empty() || (seen.is_number() && seen != at(cluster, {"metadata", "generation"}));
  if (look && !look->members.empty()) {
    report.update({{"source", "members"},
                   {"available", look->quorum},
                   {"members", members_by_their_word(*look)},
                   {"certificates", certificates(look->observed)}});
    if (!look->unreached.empty()) report["unreached"] = look->unreached;
  } else {
    report.update(
        {{"source", "status"}, {"available", holds(cluster, Type::Available)}, {"members", members_by_status(status)}});
    if (!look && !look.error().message.empty()) report["unreached"] = {look.error().message};
  }
  return report;
}

Json gather_report(const Session& session, const Json& cluster, Probe& probe, Result<Look>& look) {
  look = is_kind(cluster, "EtcdCluster") ? probe.look(cluster) : fail(Code::Unsupported, "");
  Json report = cluster_report(cluster, look);
  if (const auto backups = backups_report(session, name_of(cluster))) report["backups"] = *backups;
  blank_control_characters(report);
  return report;
}

Json backup_report(const Json& backup, Time now) {
  const Json& spec = at(backup, {"spec"});
  const Json& status = at(backup, {"status"});
  api::Findings ignored;
  const api::BackupSpec read = api::read_backup_spec(spec, ignored);
  const std::string external = string_at(spec, {key_in(spec, "externalEtcd"), "name"});
  Json report{{"name", name_of(backup)},
              {"cluster", !read.cluster.empty() ? read.cluster
                          : !external.empty()   ? external
                                                : cluster_behind(read.endpoints)},
              {"schedule", schedule_of(spec, read)},
              {"store", read.storage.type.empty() ? "platform" : read.storage.type}};
  copy_present(status, report,
               {"phase", "restorableFrom", "restorableTo", "restorableFromRevision", "restorableRevision",
                "lastSnapshot", "changeLog", "nextRun", "lastVerified", "lastChecked"});
  // coreos/etcd-operator wrote only these two.
  if (!report.contains("restorableTo") && parse_time(string_at(status, {"lastSuccessDate"})))
    report["restorableTo"] = status["lastSuccessDate"];
  if (!report.contains("restorableRevision") && status.contains("etcdRevision"))
    report["restorableRevision"] = status["etcdRevision"];
  // An operator that is down leaves its last status behind.
  const bool is_recent = now - parse_time(string_at(status, {"lastChecked"})).value_or(Time{}) <= kCheckLasts;
  if (!is_recent && status.contains("lastChecked") && report.contains("changeLog"))
    report["changeLog"]["current"] = false;
  if (bool_at(report, {"changeLog", "current"})) report["restorableTo"] = format_time(now);
  if (const std::string reason = string_at(status, {"Reason"}); !reason.empty()) report["problem"] = reason;
  const api::Condition restorable = condition_of(backup, Type::Restorable);
  report["checked"] = restorable.holds && is_recent;
  if (!restorable.holds && !restorable.unknown && !restorable.message.empty()) {
    report["problem"] = restorable.message;
    for (const char* key : {"restorableFrom", "restorableTo", "restorableFromRevision", "restorableRevision"})
      report.erase(key);
  }
  return report;
}

Result<Json> backups_report(const Session& session, const std::string& cluster) {
  const auto backups = TRY(session.list(controller::kBackups));
  std::vector<Json> reports;
  for (const Json& backup : backups) {
    Json report = backup_report(backup, wall_time());
    if (cluster.empty() || report["cluster"] == cluster) reports.push_back(std::move(report));
  }
  std::ranges::stable_sort(reports, std::greater(), [](const Json& report) {
    return std::pair(string_at(report, {"restorableTo"}), integer_at(report, {"restorableRevision"}));
  });
  return Json(std::move(reports));
}

std::string time_text(const Json& json, std::string_view key, Time now) {
  const auto time = parse_time(string_at(json, {key}));
  return time ? relative_time(*time, now) : "";
}

}  // namespace etcdop::plugin
