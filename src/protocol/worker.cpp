#include "protocol/worker.h"

#include "base/codec.h"
#include "pki/encoding.h"

#include <ranges>

namespace etcdop {
namespace {

// Secrets need not be text.
std::string to_base64(const std::string& bytes) { return pki::base64_encode(bytes); }
std::string from_base64(const std::string& text) { return pki::base64_decode(text).value_or(""); }

auto for_each_key(std::string (*convert)(const std::string&)) {
  return [=](const std::vector<std::string>& keys) {
    return std::ranges::to<std::vector>(std::views::transform(keys, convert));
  };
}

auto for_each_value(std::string (*convert)(const std::string&)) {
  return [=](store::Secret secret) {
    for (auto& [name, value] : secret) value = convert(value);
    return secret;
  };
}

std::string encode_result(const char* key, const auto& result) {
  if (result) return to_text({{key, pack(*result)}});
  return to_text({{"code", result.error().code}, {"error", result.error().message}});
}

std::unexpected<Error> error_in(const Json& json) {
  return fail(static_cast<Code>(integer_at(json, {"code"})), string_at(json, {"error"}));
}

}  // namespace

void fields(auto& io, store::Config& store) {
  io("provider", store.provider)("bucket", store.bucket)("endpoint", store.endpoint)("region", store.region);
  io("pathStyle", store.force_path_style)("ca", store.ca)("ambient", store.allow_ambient);
  io("encryption", store.server_side_encryption)("kmsKey", store.kms_key)("role", store.role);
  io("externalID", store.external_id)("customDomain", store.custom_domain);
  io("secret", store.secret, for_each_value(to_base64), for_each_value(from_base64));
}

void fields(auto& io, etcd::Tls& tls) {
  io("ca", tls.ca)("certificate", tls.certificate)("key", tls.key)("name", tls.server_name);
}

void fields(auto& io, etcd::Login& login) {
  io("user", login.user)("password", login.password, to_base64, from_base64);
}

void fields(auto& io, etcd::Target& to) {
  io("address", to.address)("port", to.port)("tls", to.tls)("login", to.login);
}

void fields(auto& io, etcd::KeyRange& keys) {
  io("key", keys.key, to_base64, from_base64)("end", keys.end, to_base64, from_base64);
}

void fields(auto& io, api::Point& point) { io("revision", point.revision)("time", point.time); }

namespace protocol {

void fields(auto& io, Lineage& lineage) {
  io("clusterID", lineage.cluster_id)("name", lineage.name)("owner", lineage.owner)("ancestors", lineage.ancestors);
}

void fields(auto& io, ScratchPod& pod) {
  io("name", pod.name)("address", pod.address)("port", pod.port)("fingerprint", pod.fingerprint)("token", pod.token);
}

void fields(auto& io, Tenant& tenant) { io("name", tenant.name)("uid", tenant.uid)("given", tenant.was_given_bucket); }

void fields(auto& io, Location& location) {
  io("store", location.store)("key", location.key)("series", location.is_series)("create", location.creates_bucket);
  io("timeline", location.reported_timeline)("revision", location.reported_revision)("tenant", location.tenant);
  io("requester", location.requester.cluster)("purpose", location.requester.purpose)("holder", location.holder);
  io("keys", location.keys, for_each_key(to_base64), for_each_key(from_base64));
}

void fields(auto& io, Receiver& to) {
  io("name", to.name)("address", to.address)("port", to.port)("fingerprint", to.fingerprint);
}

void fields(auto& io, HandoverClient& client) {
  io("port", client.port)("token", client.token)("certificate", client.certificate)("key", client.key);
}

void fields(auto& io, Survey& job) { io("opens", job.opens); }

void fields(auto& io, Backup& job) {
  io("members", job.members)("lineage", job.lineage)("quorum", job.needs_quorum)("restorePending", job.restore_pending);
  io("compress", job.compress)("verify", job.verify)("count", job.retention.max_count)("age", job.retention.max_age);
  io("name", job.name)("others", job.others);
}

void fields(auto& io, Follow& job) {
  io("snapshots", job.snapshots)("interval", job.schedule.interval)("timeout", job.timeout);
  io("maxLag", job.max_lag)("checkInterval", job.check_interval);
  io(
      "cron", job.schedule.cron, [](const auto& cron) { return cron ? cron->text() : ""; },
      [](const std::string& text) {
        return text.empty() ? std::nullopt : std::optional(api::Cron::parse(text).value());
      });
}

void fields(auto& io, Inspect& job) { io("point", job.point)("settle", job.settle_for_last_good); }

void fields(auto& io, Deliver& job) { io("sha256", job.sha256)("receivers", job.receivers); }

void fields(auto& io, Rescue& job) { io("survivor", job.survivor)("handover", job.handover)("most", job.most_bytes); }

void fields(auto& /*io*/, Remove& /*job*/) {}

// The cluster ID 0 stands for another tool's snapshots, so it has to be told from none.
void fields(auto& io, FollowedLine& line) {
  const auto write = [](const std::optional<std::uint64_t>& id) { return id ? to_hex(*id) : ""; };
  io("present", line.present, write, parse_hex)("named", line.named, write, parse_hex);
}

void fields(auto& io, FindSeed& job) { io("line", job.line)("reads", job.reads); }

void fields(auto& io, Mirror& job) {
  io("standby", job.standby)("source", job.source)("line", job.line)("seed", job.seed_revision)("drains", job.drains);
}

void fields(auto& io, Query& job) {
  io("diff", job.is_diff)("keys", job.keys)("from", job.from)("to", job.to)("members", job.members);
  io("values", job.shows_values);
}

void fields(auto& io, RewriteKeys& job) {
  io("keys", job.keys)("sha256", job.sha256)("members", job.members)("since", job.unchanged_since);
}

void fields(auto& io, StandbyState& state) {
  io("revision", state.revision)("changed", state.changed)("caughtUp", state.caught_up)("idle", state.idle);
  io("completeTo", state.complete_to)("active", state.active)("doubt", state.doubt);
}

void fields(auto& io, Outcome& outcome) {
  io("key", outcome.key)("size", outcome.size)("sha256", outcome.sha256)("revision", outcome.revision);
  io("minor", outcome.minor)("etcdVersion", outcome.etcd_version)("lacksV2Keys", outcome.lacks_v2_keys);
  io("clusterID", outcome.cluster_id)("time", outcome.time)("oldest", outcome.oldest)("duration", outcome.duration);
  io("damage", outcome.damage)("verifyProblem", outcome.verify_problem)("pruneProblem", outcome.prune_problem);
  io("sourceRevision", outcome.source_revision)("completeTo", outcome.complete_to);
  io("logEndsEarly", outcome.log_ends_early)("verified", outcome.verified)("unfinished", outcome.verify_unfinished);
  io("lineage", outcome.lineage)("rewritten", outcome.rewritten)("page", outcome.page);
}

void fields(auto& io, LogState& log) {
  io("timeline", log.timeline)("cause", log.cause)("revision", log.revision)("changed", log.changed);
  io("completeTo", log.complete_to)("idle", log.idle)("fromRevision", log.from_revision)("from", log.from);
  io("earlier", log.earlier)("problem", log.problem)("snapshotProblem", log.snapshot_problem);
  io("snapshot", log.snapshot)("checked", log.checked)("damage", log.damage);
}

void fields(auto& io, Progress& progress) {
  io("phase", progress.phase)("bytes", progress.bytes)("total", progress.total)("log", progress.log);
  io("scratch", progress.scratch_bytes)("standby", progress.standby)("beforePruning", progress.before_pruning);
}

std::string encode(const Task& task) {
  const Json job = std::visit([](const auto& one) { return pack(one); }, task.job);
  return to_text(
      {{"location", pack(task.location)}, {"kind", task.job.index()}, {"job", job}, {"pods", task.has_scratch_pods}});
}

Result<Task> decode_task(std::string_view line) {
  const auto json = parse_json(line);
  const auto jobs = std::to_array<decltype(Task::job)>({Survey{}, Backup{}, Follow{}, Inspect{}, Deliver{}, Rescue{},
                                                        Remove{}, FindSeed{}, Mirror{}, Query{}, RewriteKeys{}});
  // The parser's own message may quote a secret.
  if (!json || !json->contains("kind")) return fail(Code::Invalid, "this is not a task");
  Task task{unpacked<Location>(at(*json, {"location"})), jobs.at(integer_at(*json, {"kind"})),
            bool_at(*json, {"pods"})};
  std::visit([&](auto& job) { unpack(at(*json, {"job"}), job); }, task.job);
  return task;
}

std::string encode(const Progress& progress) { return to_text({{"progress", pack(progress)}}); }

std::string encode(const Result<Outcome>& outcome) { return encode_result("outcome", outcome); }

std::optional<Result<Outcome>> decode_answer(std::string_view line, const Reporter& report) {
  const Json json = parse_json(line).value_or(Json());
  if (json.contains("error")) return error_in(json);
  if (json.contains("outcome")) return unpacked<Outcome>(json["outcome"]);
  if (json.contains("progress")) report(unpacked<Progress>(json["progress"]));
  return std::nullopt;
}

std::string encode(const Result<ScratchPod>& pod) { return encode_result("pod", pod); }

Result<ScratchPod> decode_scratch_pod(std::string_view line) {
  const Json json = parse_json(line).value_or(Json());
  if (!json.contains("pod")) return error_in(json);
  return unpacked<ScratchPod>(json["pod"]);
}

std::string encode_receipt(const Result<>& written) {
  if (written) return to_text({{"receipt", true}});
  return to_text({{"receipt", false}, {"code", written.error().code}, {"error", written.error().message}});
}

std::optional<Result<>> decode_receipt(std::string_view line) {
  const Json json = parse_json(line).value_or(Json());
  if (!json.contains("receipt")) return std::nullopt;
  return bool_at(json, {"receipt"}) ? Result<>() : error_in(json);
}

}  // namespace protocol
}  // namespace etcdop
