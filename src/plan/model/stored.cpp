// The annotations that hold what model/state.h defines. The keys can never change.

#include <algorithm>
#include <array>

#include "api/format.h"
#include "base/codec.h"
#include "plan/model/state.h"

namespace etcdop::api {

void fields(auto& io, Problem& problem) {
  io("member", problem.member)("message", problem.message)("nextStep", problem.next_step);
  io(
      "reason", problem.reason, [](Reason reason) { return name_of(reason); },
      [](const std::string& name) { return enum_named<Reason>(name).value_or(Reason::Error); });
}

}  // namespace etcdop::api

namespace etcdop::plan {
namespace {

constexpr std::array<std::string_view, 4> kPlaces{"backup", "platform", "scratch", "source"};

// What was valid when it was stored stays in use, whatever a later release would say of it.
api::PodPolicy read_stored_policy(const Json& json) {
  api::Findings ignored;
  return api::read_pod_policy({json, "pod", ignored});
}

api::ClusterSpec read_stored_spec(const Json& json) {
  api::Findings ignored;
  return api::read_stored_cluster_spec(json, ignored);
}

auto& standby_source(auto& io, api::StandbySource& source) {
  const auto read = [](const Json& json) {
    api::Findings ignored;
    const Json spec{{"standby", json}};
    api::Reader reader(spec, "spec", ignored);
    return api::read_standby(reader, std::nullopt).value_or(api::StandbySource{});
  };
  return io(
      "source", source, [](const api::StandbySource& known) { return parse_json(known.json).value_or(Json()); }, read);
}

bool is_whole(const ClusterState& state) {
  const auto lacks_parts = [&](const Member& member) {
    return member.name.empty() || !member.peer_url.contains("://") ||
           !state.templates.contains(member.spec.template_id);
  };
  const bool awaits_delivery =
      state.origin && !state.origin->served() && std::ranges::none_of(state.members, &Member::active);
  const bool lacks_source = ((state.restore_snapshot || state.origin || state.former_source) && !state.last_recovery) ||
                            (awaits_delivery && !state.restore_snapshot);
  const auto lacks_values = [](const HeldEdit& edit) { return edit.field.empty() || edit.kept.empty(); };
  return !state.token.empty() && state.spec.size != 0 && !state.members.empty() && !lacks_source &&
         !(state.adoption && std::ranges::any_of(state.adoption->edits, lacks_values)) &&
         std::ranges::none_of(state.members, lacks_parts);
}

}  // namespace

void fields(auto& io, MemberSpec& spec) {
  io("template", spec.template_id)("pod", spec.pod_id)("etcdVersion", spec.version)("image", spec.image);
}

template <typename Io>
void fields(Io& io, Member& member) {
  std::string stage = member.active() ? "active" : member.joining() ? "joining" : "founding";
  std::string nonce = member.nonce();  // NOLINT(performance-unnecessary-copy-initialization): unpacking writes it
  io("name", member.name)("peerURL", member.peer_url)("stage", stage)("nonce", nonce)("id", member.id);
  io("revision", member.spec)("since", member.since)("inherited", member.inherited);
  io("missingSince", member.missing_since)("isolatedSince", member.isolated_since);
  if constexpr (Io::kUnpacks) {
    member.membership = Member::Planned{stage == "joining" ? Member::Entry::Join : Member::Entry::Bootstrap};
    if (!nonce.empty()) member.authorize(nonce);
    if (stage != "joining" && stage != "founding") member.membership = Member::Active{nonce};
  }
}

void fields(auto& io, Template& from) {
  io("pod", from.pod, [](const api::PodPolicy& pod) { return api::to_json(pod); }, read_stored_policy);
  io("registry", from.registry)("advertiseClientURLs", from.advertise_client_urls);
  io.within("tls", [&, &secrets = from.tls.secrets](auto& tls) {
    tls("peerSecret", secrets.peer_secret)("serverSecret", secrets.server_secret);
    tls("operatorSecret", secrets.operator_secret)("peerHTTPS", from.tls.peer_https);
    tls("caConfigMap", secrets.ca_config_map)("caKey", secrets.ca_key);
    tls("withoutClientCertificates", from.tls.without_client_certificates);
  });
}

void fields(auto& io, Copy& copy) {
  named_field(io, "place", copy.place, kPlaces, Copy::Place::Backup)("key", copy.key)("survivor", copy.survivor);
  io("clusterID", copy.cluster_id)("revision", copy.revision)("time", copy.time)("backup", copy.backup);
  io("source", copy.source);
}

void fields(auto& io, QuorumSample& sample) { io("time", sample.time)("revision", sample.revision); }

void fields(auto& io, Incident& incident) {
  io("id", incident.id)("since", incident.since)("sightings", incident.samples)("rescued", incident.rescued);
  io("majorityCutOff", incident.majority_cut_off)("beyondRepairSince", incident.beyond_repair_since);
}

template <typename Io>
void fields(Io& io, Origin& origin) {
  const auto* delivering = std::get_if<Origin::Delivering>(&origin.progress);
  std::string way_back = delivering != nullptr && !delivering->replaced.empty() ? encode(delivering->replaced[0]) : "";
  bool served = origin.served();
  io("copy", origin.copy)("served", served)("wayBack", way_back);
  if constexpr (Io::kUnpacks) {
    if (auto replaced = decode_cluster_state(way_back)) origin.progress = Origin::Delivering{{std::move(*replaced)}};
    if (origin.copy.key.empty()) origin.progress = Origin::Vanished{};
    if (served) origin.progress = Origin::Served{};
  }
}

void fields(auto& io, BackupComparison& comparison) {
  io("backupRevision", comparison.backup_revision)("foundRevision", comparison.found_revision);
}

void fields(auto& io, SafetyCopy& copy) {
  io("snapshot", copy.snapshot)("pvc", copy.pvc)("clusterID", copy.cluster_id)("revision", copy.revision);
  io("since", copy.since)("expires", copy.expires);
}

void fields(auto& io, Standby::Following& stage) { io("divergence", stage.divergence); }
void fields(auto& io, Standby::Stopping& stage) {
  io("revision", stage.revision)("loss", stage.loss)("since", stage.since);
}
void fields(auto& io, Standby::Converting& stage) {
  io("promotion", stage.promotion)("loss", stage.loss)("since", stage.since);
}

template <typename Io>
void fields(Io& io, Standby& standby) {
  standby_source(io, standby.source)("sourceID", standby.source_id)("seedRevision", standby.seed_revision);
  const auto stage = [&]<typename Stage>(const char* key, const Stage* present) {
    std::optional<Stage> stored = present != nullptr ? std::optional(*present) : std::nullopt;
    io(key, stored);
    if (Io::kUnpacks && stored) standby.stage = *stored;
  };
  stage("following", standby.following());
  stage("stopping", standby.stopping());
  stage("converting", standby.converting());
}

void fields(auto& io, FormerSource& former) { standby_source(io, former.source)("sourceID", former.source_id); }

void fields(auto& io, HeldEdit& edit) {
  io("field", edit.field)("asked", edit.asked)("kept", edit.kept)("members", edit.members);
}

void fields(auto& io, Adoption& adoption) {
  io("shape", adoption.shape)("etcdVersion", adoption.version)("edits", adoption.edits);
}

void fields(auto& io, MinorChange& change) {
  io("cleared", change.cleared)("time", change.time)("loginsUnchecked", change.logins_unchecked);
  io("snapshot", change.snapshot);
}

void fields(auto& io, Defragmentation& last) {
  io("member", last.member)("time", last.started)("sizeBefore", last.size_before)("sizeAfter", last.size_after);
  io("wasteAfter", last.waste_after)("compactRevision", last.compact_revision)("futile", last.futile);
  io("request", last.request);
}

void fields(auto& io, MaintenanceLog& log) {
  io("defragmentations", log.defragmentations)("request", log.request);
  io.within("compacted", [&](auto& last) { last("revision", log.compacted_to)("time", log.compacted_at); });
  io.within("pressed", [&](auto& last) { last("time", log.pressed_at)("used", log.used_when_pressed); });
  io.within("expelled", [&](auto& last) { last("member", log.expelled)("time", log.expelled_at); });
}

void fields(auto& io, Defaults& defaults) {
  io("fittedQuota", defaults.fitted_quota)("networkPolicy", defaults.network_policy)("metrics", defaults.metrics);
  io("signedTokens", defaults.signed_tokens);
}

void fields(auto& io, ClusterState& state) {
  io("ownerUID", state.owner_uid)("epoch", state.epoch)("token", state.token)("clusterID", state.cluster_id);
  io("clusterMinor", state.cluster_minor)("settledVersion", state.settled_version)("minorChange", state.minor_change);
  io(
      "spec", state.spec, [](const api::ClusterSpec& spec) { return parse_json(spec.source).value_or(Json()); },
      read_stored_spec);
  io("members", state.members)("templates", state.templates)("founders", state.initial_cluster);
  io("failedJoins", state.failed_joins)("nextJoin", state.next_join)("leftFirstFor", state.left_first_for);
  io("joinProblem", state.join_problem);
  io("firstRevision", state.first_revision)("seed", state.restore_snapshot)("restores", state.restores);
  io("lastRecovery", state.last_recovery)("incident", state.incident)("origin", state.origin);
  io("adoption", state.adoption)("maintenance", state.maintenance)("ancestors", state.ancestors);
  io("comparison", state.comparison)("safetyCopies", state.safety_copies)("defaults", state.defaults);
  io("standby", state.standby)("formerSource", state.former_source);
}

void fields(auto& io, MemberMetadata& metadata) {
  io("epoch", metadata.epoch)("token", metadata.token)("peerURL", metadata.peer_url)("revision", metadata.spec);
  io("restores", metadata.restores)("mayHaveRun", metadata.may_have_run)("clusterID", metadata.cluster_id);
  io("clusterMinor", metadata.cluster_minor)("claimShape", metadata.pvc_shape)("inherited", metadata.inherited);
  io("ancestors", metadata.ancestors)("defaults", metadata.defaults)("standby", metadata.standby);
}

void fields(auto& io, RestoreRequest::Keys& keys) {
  io("sha256", keys.sha256)("clusterID", keys.cluster_id)("unchangedSince", keys.unchanged_since);
}

void fields(auto& io, RestoreRequest& request) {
  io("id", request.id)("name", request.name)("seed", request.restore_snapshot)("restoreUID", request.restore_uid);
  io("key", request.key)("replaced", request.replaced)("revision", request.revision)("time", request.time);
  io("clusterID", request.cluster_id)("replacedBackup", request.replaced_backup);
  io("replacedBucket", request.replaced_bucket)("replacedClusterID", request.replaced_cluster_id)("keys", request.keys);
}

std::string encode(const ClusterState& state) { return api::encode_format(pack(state)); }
std::string encode(const MemberMetadata& metadata) { return api::encode_format(pack(metadata)); }
std::string encode(const RestoreRequest& request) { return api::encode_format(pack(request)); }
std::string encode(const MaintenanceLog& log) { return api::encode_format({{"maintenance", pack(log)}}); }

Result<ClusterState> decode_cluster_state(std::string_view text) {
  auto state = api::decode_format(text, "the state annotation").transform(unpacked<ClusterState>);
  if (state && !is_whole(*state)) return fail(Code::Corrupt, "the state annotation is incomplete");
  return state;
}

Result<MemberMetadata> decode_member_metadata(std::string_view text) {
  return api::decode_format(text, "the member annotation").transform(unpacked<MemberMetadata>);
}

Result<RestoreRequest> decode_restore_request(std::string_view text) {
  auto request = api::decode_format(text, "the restore annotation").transform(unpacked<RestoreRequest>);
  if (request && (request->id.empty() || (request->restore_snapshot.sha256.empty() && !request->keys)))
    return fail(Code::Corrupt, "the restore annotation is incomplete");
  return request;
}

Result<MaintenanceLog> decode_maintenance_log(std::string_view text) {
  return api::decode_format(text, "the state annotation").transform([](const Json& json) {
    return unpacked<MaintenanceLog>(at(json, {"maintenance"}));
  });
}

}  // namespace etcdop::plan
