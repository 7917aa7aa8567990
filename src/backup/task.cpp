#include "backup/task.h"

#include "base/json.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

// Secrets need not be text.
std::string from_base64(const Json& value) { return pki::base64_decode(string_at(value, {})).value_or(""); }

Json write(const std::optional<Time>& time) { return time ? Json(time->time_since_epoch().count()) : Json(); }

std::optional<Time> time_at(const Json& json, std::string_view key) {
  return at(json, {key}).is_null() ? std::nullopt : std::optional(Time(Duration(integer_at(json, {key}))));
}

Json write(const Location& location) {
  const store::Config& store = location.store;
  Json json{{"provider", store.provider},
            {"bucket", store.bucket},
            {"endpoint", store.endpoint},
            {"region", store.region},
            {"pathStyle", store.force_path_style},
            {"ca", store.ca},
            {"ambient", store.allow_ambient},
            {"key", location.key},
            {"series", location.is_series},
            {"createsBucket", location.creates_bucket},
            {"timeline", location.reported_timeline},
            {"revision", location.reported_revision}};
  for (const auto& [name, value] : store.secret) json["secret"][name] = pki::base64_encode(value);
  for (const std::string& key : location.keys) json["keys"].push_back(pki::base64_encode(key));
  return json;
}

Location read_location(const Json& json) {
  Location location{.store = {.provider = static_cast<store::Provider>(integer_at(json, {"provider"})),
                              .bucket = string_at(json, {"bucket"}),
                              .endpoint = string_at(json, {"endpoint"}),
                              .region = string_at(json, {"region"}),
                              .force_path_style = bool_at(json, {"pathStyle"}),
                              .ca = string_at(json, {"ca"}),
                              .allow_ambient = bool_at(json, {"ambient"})},
                    .key = string_at(json, {"key"}),
                    .is_series = bool_at(json, {"series"}),
                    .creates_bucket = bool_at(json, {"createsBucket"}),
                    .reported_timeline = string_at(json, {"timeline"}),
                    .reported_revision = integer_at(json, {"revision"})};
  for (const auto& [name, value] : at(json, {"secret"}).items()) location.store.secret[name] = from_base64(value);
  for (const Json& key : at(json, {"keys"})) location.keys.push_back(from_base64(key));
  return location;
}

Json write(const etcd::Target& target) {
  Json json{{"address", target.address}, {"port", target.port}};
  if (const auto& tls = target.tls) {
    json["tls"] = {{"ca", tls->ca}, {"certificate", tls->certificate}, {"key", tls->key}, {"name", tls->server_name}};
  }
  if (const auto& login = target.login) {
    json["login"] = {{"user", login->user}, {"password", pki::base64_encode(login->password)}};
  }
  return json;
}

etcd::Target read_target(const Json& json) {
  etcd::Target target{.address = string_at(json, {"address"}), .port = static_cast<int>(integer_at(json, {"port"}))};
  if (const Json& tls = at(json, {"tls"}); !tls.is_null()) {
    target.tls = {string_at(tls, {"ca"}), string_at(tls, {"certificate"}), string_at(tls, {"key"}),
                  string_at(tls, {"name"})};
  }
  if (const Json& login = at(json, {"login"}); !login.is_null()) {
    target.login = {string_at(login, {"user"}), from_base64(at(login, {"password"}))};
  }
  return target;
}

Json write(const Outcome& outcome) {
  return {{"key", outcome.key},
          {"size", outcome.size},
          {"sha256", outcome.sha256},
          {"revision", outcome.revision},
          {"minor", outcome.minor},
          {"lacksV2Keys", outcome.lacks_v2_keys ? Json(*outcome.lacks_v2_keys) : Json()},
          {"etcdVersion", outcome.etcd_version},
          {"clusterId", outcome.cluster_id},
          {"time", write(outcome.time)},
          {"oldest", write(outcome.oldest)},
          {"duration", outcome.duration.count()},
          {"damage", outcome.damage},
          {"verifyProblem", outcome.verify_problem},
          {"pruneProblem", outcome.prune_problem}};
}

Outcome read_outcome(const Json& json) {
  return {.key = string_at(json, {"key"}),
          .size = integer_at(json, {"size"}),
          .sha256 = string_at(json, {"sha256"}),
          .revision = integer_at(json, {"revision"}),
          .minor = static_cast<int>(integer_at(json, {"minor"})),
          .etcd_version = string_at(json, {"etcdVersion"}),
          .lacks_v2_keys =
              at(json, {"lacksV2Keys"}).is_null() ? std::nullopt : std::optional(bool_at(json, {"lacksV2Keys"})),
          .cluster_id = string_at(json, {"clusterId"}),
          .time = time_at(json, "time"),
          .oldest = time_at(json, "oldest"),
          .duration = Duration(integer_at(json, {"duration"})),
          .damage = string_at(json, {"damage"}),
          .verify_problem = string_at(json, {"verifyProblem"}),
          .prune_problem = string_at(json, {"pruneProblem"})};
}

Json write(const LogState& log) {
  return {{"timeline", log.timeline},
          {"cause", log.cause},
          {"revision", log.revision},
          {"changed", write(log.changed)},
          {"completeTo", write(log.complete_to)},
          {"idle", log.idle},
          {"fromRevision", log.from_revision},
          {"from", write(log.from)},
          {"earlierFrom", write(log.earlier_from)},
          {"problem", log.problem},
          {"snapshotProblem", log.snapshot_problem},
          {"snapshot", log.snapshot ? write(*log.snapshot) : Json()}};
}

LogState read_log_state(const Json& json) {
  const Json& snapshot = at(json, {"snapshot"});
  return {.timeline = string_at(json, {"timeline"}),
          .cause = string_at(json, {"cause"}),
          .revision = integer_at(json, {"revision"}),
          .changed = time_at(json, "changed").value_or(Time{}),
          .complete_to = time_at(json, "completeTo"),
          .idle = bool_at(json, {"idle"}),
          .from_revision = integer_at(json, {"fromRevision"}),
          .from = time_at(json, "from").value_or(Time{}),
          .earlier_from = time_at(json, "earlierFrom"),
          .problem = string_at(json, {"problem"}),
          .snapshot_problem = string_at(json, {"snapshotProblem"}),
          .snapshot = snapshot.is_null() ? std::nullopt : std::optional(read_outcome(snapshot))};
}

}  // namespace

std::string encode(const Task& task) {
  Json json{{"kind", task.kind},
            {"location", write(task.location)},
            {"owner", task.owner},
            {"needsQuorum", task.needs_quorum},
            {"restorePending", task.restore_pending},

            {"compress", task.compress},
            {"verify", task.verify},
            {"maxCount", task.retention.max_count},
            {"maxAge", task.retention.max_age.count()},
            {"interval", task.schedule.interval.count()},
            {"timeout", task.timeout.count()},
            {"toTime", write(task.point.time)},
            {"settle", task.settle_for_last_good},
            {"sha256", task.sha256}};
  if (task.schedule.cron) json["cron"] = task.schedule.cron->text();
  if (task.point.revision) json["toRevision"] = *task.point.revision;
  if (const auto& handover = task.handover) {
    json["handover"] = {{"port", handover->port},
                        {"token", handover->token},
                        {"certificate", handover->certificate},
                        {"key", handover->key}};
  }
  for (const etcd::Target& member : task.members) json["members"].push_back(write(member));
  for (const auto& [name, address, port, fingerprint] : task.receivers) {
    json["receivers"].push_back({{"name", name}, {"address", address}, {"port", port}, {"fingerprint", fingerprint}});
  }
  return to_text(json);
}

Result<Task> decode_task(std::string_view line) {
  const auto json = parse_json(line);
  // The parser's own message may quote a secret.
  if (!json || !json->contains("kind")) return fail(Code::Invalid, "this is not a task");
  Task task{.kind = static_cast<Task::Kind>(integer_at(*json, {"kind"})),
            .location = read_location(at(*json, {"location"})),
            .owner = string_at(*json, {"owner"}),
            .needs_quorum = bool_at(*json, {"needsQuorum"}),
            .restore_pending = bool_at(*json, {"restorePending"}),

            .compress = bool_at(*json, {"compress"}),
            .verify = bool_at(*json, {"verify"}),
            .retention = {integer_at(*json, {"maxCount"}), Duration(integer_at(*json, {"maxAge"}))},
            .schedule = {Duration(integer_at(*json, {"interval"}))},
            .timeout = Duration(integer_at(*json, {"timeout"})),
            .point = {.time = time_at(*json, "toTime")},
            .settle_for_last_good = bool_at(*json, {"settle"}),
            .sha256 = string_at(*json, {"sha256"})};
  if (const auto cron = api::Cron::parse(string_at(*json, {"cron"}))) task.schedule.cron = *cron;
  if (json->contains("toRevision")) task.point.revision = integer_at(*json, {"toRevision"});
  if (const Json& handover = at(*json, {"handover"}); !handover.is_null()) {
    task.handover = {static_cast<int>(integer_at(handover, {"port"})), string_at(handover, {"token"}),
                     string_at(handover, {"certificate"}), string_at(handover, {"key"})};
  }
  for (const Json& member : at(*json, {"members"})) task.members.push_back(read_target(member));
  for (const Json& receiver : at(*json, {"receivers"})) {
    task.receivers.push_back({string_at(receiver, {"name"}), string_at(receiver, {"address"}),
                              static_cast<int>(integer_at(receiver, {"port"})), string_at(receiver, {"fingerprint"})});
  }
  return task;
}

std::string encode(const Progress& progress) {
  Json json{{"phase", progress.phase}, {"bytes", progress.bytes}, {"total", progress.total}};
  if (progress.log) json["log"] = write(*progress.log);
  return to_text(json);
}

std::string encode(const Result<Outcome>& outcome) {
  return to_text(outcome ? write(*outcome) : Json{{"code", outcome.error().code}, {"error", outcome.error().message}});
}

std::optional<Result<Outcome>> decode_answer(std::string_view line, const Reporter& report) {
  const Json json = parse_json(line).value_or(Json());
  if (json.contains("error")) return fail(static_cast<Code>(integer_at(json, {"code"})), string_at(json, {"error"}));
  if (json.contains("key")) return read_outcome(json);
  if (json.contains("phase")) {
    report({string_at(json, {"phase"}), integer_at(json, {"bytes"}), integer_at(json, {"total"}),
            json.contains("log") ? std::optional(read_log_state(json["log"])) : std::nullopt});
  }
  return std::nullopt;
}

}  // namespace etcdop::backup
