#include "plan/state.h"

#include <algorithm>

#include "api/format.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/first_revision.h"

namespace etcdop::plan {
namespace {

constexpr std::array<std::string_view, 3> kStages{"founding", "joining", "active"};
constexpr std::array<std::string_view, 3> kPlaces{"backup", "platform", "scratch"};

std::string hex_or_empty(std::uint64_t id) { return id == 0 ? "" : to_hex(id); }
std::uint64_t id_at(const Json& json, std::string_view key) { return parse_hex(string_at(json, {key})).value_or(0); }
int int_at(const Json& json, std::string_view key) { return static_cast<int>(integer_at(json, {key})); }
std::optional<Time> time_at(const Json& json, std::string_view key) { return parse_time(string_at(json, {key})); }

api::Version version_at(const Json& json, std::string_view key) { return api::version_in(string_at(json, {key})); }

Json write_member_spec(const MemberSpec& spec) {
  return {{"template", spec.template_id},
          {"pod", spec.pod_id},
          {"etcdVersion", spec.version.text()},
          {"image", spec.image}};
}

MemberSpec read_member_spec(const Json& json) {
  return {string_at(json, {"template"}), string_at(json, {"pod"}), version_at(json, "etcdVersion"),
          string_at(json, {"image"})};
}

Json write_copy(const Copy& copy) {
  Json json{{"place", kPlaces.at(std::to_underlying(copy.place))},
            {"key", copy.key},
            {"survivor", copy.survivor},
            {"clusterID", hex_or_empty(copy.cluster_id)},
            {"revision", copy.revision}};
  if (copy.time) json["time"] = format_time(*copy.time);
  return json;
}

Copy read_copy(const Json& json) {
  return {api::enum_named(kPlaces, string_at(json, {"place"}), Copy::Place::Backup),
          string_at(json, {"key"}),
          string_at(json, {"survivor"}),
          id_at(json, "clusterID"),
          integer_at(json, {"revision"}),
          time_at(json, "time")};
}

Json write_incident(const Incident& incident) {
  Json json{{"id", incident.id}, {"since", format_time(incident.since)}};
  for (const auto& [time, revision] : incident.samples)
    json["sightings"].push_back({{"time", format_time(time)}, {"revision", revision}});
  if (incident.rescued) json["rescued"] = write_copy(*incident.rescued);
  return json;
}

Incident read_incident(const Json& json) {
  Incident incident{string_at(json, {"id"}), time_at(json, "since").value_or(Time{})};
  for (const Json& sample : at(json, {"sightings"}))
    incident.samples.push_back({time_at(sample, "time").value_or(Time{}), integer_at(sample, {"revision"})});
  if (json.contains("rescued")) incident.rescued = read_copy(at(json, {"rescued"}));
  return incident;
}

Json write_member(const Member& member) {
  Json json{{"name", member.name},
            {"peerURL", member.peer_url},
            {"stage", kStages.at(std::to_underlying(member.stage))},
            {"id", hex_or_empty(member.id)},
            {"revision", write_member_spec(member.spec)},
            {"since", format_time(member.since)}};
  if (!member.nonce.empty()) json["nonce"] = member.nonce;
  if (member.inherited) json["inherited"] = true;
  if (member.missing_since) json["missingSince"] = format_time(*member.missing_since);
  return json;
}

Member read_member(const Json& json) {
  return {.name = string_at(json, {"name"}),
          .peer_url = string_at(json, {"peerURL"}),
          .stage = api::enum_named(kStages, string_at(json, {"stage"}), Member::Stage::Active),
          .id = id_at(json, "id"),
          .spec = read_member_spec(at(json, {"revision"})),
          .nonce = string_at(json, {"nonce"}),
          .since = time_at(json, "since").value_or(Time{}),
          .missing_since = time_at(json, "missingSince"),
          .inherited = bool_at(json, {"inherited"})};
}

Json write_adoption(const Adoption& adoption) {
  Json json{{"shape", adoption.shape}, {"etcdVersion", adoption.version.text()}};
  for (const HeldEdit& edit : adoption.edits) {
    json["edits"].push_back(
        {{"field", edit.field}, {"asked", edit.asked}, {"kept", edit.kept}, {"members", edit.members}});
  }
  return json;
}

Adoption read_adoption(const Json& json) {
  Adoption adoption{.shape = string_at(json, {"shape"}), .version = version_at(json, "etcdVersion")};
  for (const Json& edit : at(json, {"edits"})) {
    adoption.edits.push_back({string_at(edit, {"field"}), string_at(edit, {"asked"}), string_at(edit, {"kept"}),
                              api::strings_at(edit, "members")});
  }
  return adoption;
}

Json write_template(const Template& from) {
  Json json{{"pod", api::to_json(from.pod)}};
  if (!from.registry.empty()) json["registry"] = from.registry;
  if (!from.advertise_client_urls.empty()) json["advertiseClientURLs"] = from.advertise_client_urls;
  if (from.tls.any()) {
    const api::StaticTls& secrets = from.tls.secrets;
    json["tls"] = {{"peerSecret", secrets.peer_secret},
                   {"serverSecret", secrets.server_secret},
                   {"operatorSecret", secrets.operator_secret},
                   {"caConfigMap", secrets.ca_config_map},
                   {"caKey", secrets.ca_key},
                   {"peerHTTPS", from.tls.peer_https}};
  }
  return json;
}

// What was valid when it was stored stays in use, whatever a later release would say of it.
Template read_template(const Json& json) {
  api::Findings ignored;
  const Json& tls = at(json, {"tls"});
  return {.pod = api::read_pod_policy({at(json, {"pod"}), "pod", ignored}),
          .tls = {{string_at(tls, {"peerSecret"}), string_at(tls, {"serverSecret"}), string_at(tls, {"operatorSecret"}),
                   string_at(tls, {"caConfigMap"}), string_at(tls, {"caKey"})},
                  bool_at(tls, {"peerHTTPS"})},
          .advertise_client_urls = api::strings_at(json, "advertiseClientURLs"),
          .registry = string_at(json, {"registry"})};
}

}  // namespace

std::string Template::pod_id() const {
  std::string text = pod.json + (pod.pvc ? "|claim|" : "|emptyDir|") + etcdop::join(advertise_client_urls, ",");
  if (tls.any()) {
    text += etcdop::join({"", tls.secrets.peer_secret, tls.secrets.server_secret, tls.secrets.operator_secret}, "|");
    text += tls.peer_https ? "|https" : "|http";
  }
  if (!registry.empty()) text += "|" + registry;
  return to_hex(stable_hash(text));
}

std::string Template::id() const {
  return to_hex(
      stable_hash(pod_id() + (pod.pvc ? pod.pvc->json : "") + tls.secrets.ca_config_map + tls.secrets.ca_key));
}

Member& ClusterState::member(const std::string& name) {
  const auto found = std::ranges::find(members, name, &Member::name);
  invariant(found != members.end(), "the member is in the cluster state");
  return *found;
}

std::int64_t ClusterState::least_revision() const {
  if (first_revision != 0 || !last_recovery || last_recovery->source == kEmptySource) return first_revision;
  return high_revision_at(last_recovery->time);
}

std::string encode(const ClusterState& state) {
  Json json{{"ownerUID", state.owner_uid},
            {"epoch", state.epoch},
            {"token", state.token},
            {"clusterID", hex_or_empty(state.cluster_id)},
            {"clusterMinor", state.cluster_minor},
            {"settledVersion", state.settled_version.text()},
            {"founders", state.initial_cluster},
            {"spec", parse_json(state.spec.source).value_or(Json())},
            {"leftFirstFor", state.left_first_for},
            {"restores", state.restores}};
  for (const Member& member : state.members) json["members"].push_back(write_member(member));
  for (const auto& [id, value] : state.templates) json["templates"][id] = write_template(value);
  if (state.failed_joins > 0) {
    json["failedJoins"] = state.failed_joins;
    json["nextJoin"] = format_time(state.next_join);
  }
  if (state.first_revision != 0) json["firstRevision"] = state.first_revision;
  if (const MinorChange& change = state.minor_change; change != MinorChange{}) {
    json["minorChange"] = {{"cleared", change.cleared},
                           {"time", format_time(change.time)},
                           {"loginsUnchecked", change.logins_unchecked},
                           {"snapshot", change.snapshot}};
  }
  if (state.restore_snapshot) json["seed"] = api::to_json(*state.restore_snapshot);
  if (state.adoption) json["adoption"] = write_adoption(*state.adoption);
  json["maintenance"] = write_log(state.maintenance);
  if (const auto& recovery = state.last_recovery) {
    json["lastRecovery"] = {{"time", format_time(recovery->time)}, {"source", recovery->source}};
    if (recovery->revision != 0) json["lastRecovery"]["revision"] = recovery->revision;
  }
  if (state.incident) json["incident"] = write_incident(*state.incident);
  if (const auto& origin = state.origin) {
    json["origin"] = {{"copy", write_copy(origin->copy)}, {"served", origin->served}, {"wayBack", origin->way_back}};
  }
  return api::encode_format(std::move(json));
}

Result<ClusterState> decode_cluster_state(std::string_view text) {
  const auto json = api::decode_format(text, "the state annotation");
  RETURN_IF_ERROR(json);
  api::Findings ignored;
  ClusterState state{.owner_uid = string_at(*json, {"ownerUID"}),
                     .epoch = int_at(*json, "epoch"),
                     .token = string_at(*json, {"token"}),
                     .cluster_id = id_at(*json, "clusterID"),
                     .cluster_minor = int_at(*json, "clusterMinor"),
                     .settled_version = version_at(*json, "settledVersion"),
                     .initial_cluster = string_at(*json, {"founders"}),
                     .spec = api::read_stored_cluster_spec(at(*json, {"spec"}), ignored),
                     .failed_joins = int_at(*json, "failedJoins"),
                     .next_join = time_at(*json, "nextJoin").value_or(Time{}),
                     .left_first_for = string_at(*json, {"leftFirstFor"}),
                     .restores = api::strings_at(*json, "restores")};
  for (const Json& member : at(*json, {"members"})) state.members.push_back(read_member(member));
  for (const auto& [id, value] : at(*json, {"templates"}).items()) state.templates[id] = read_template(value);
  if (json->contains("seed")) state.restore_snapshot = api::read_restore_snapshot(at(*json, {"seed"}));
  if (json->contains("adoption")) state.adoption = read_adoption(at(*json, {"adoption"}));
  state.maintenance = read_log(at(*json, {"maintenance"}));
  if (const auto time = time_at(at(*json, {"lastRecovery"}), "time")) {
    state.last_recovery = {*time, string_at(*json, {"lastRecovery", "source"}),
                           integer_at(*json, {"lastRecovery", "revision"})};
  }
  state.first_revision = integer_at(*json, {"firstRevision"});
  const Json& change = at(*json, {"minorChange"});
  state.minor_change = {int_at(change, "cleared"), time_at(change, "time").value_or(Time{}),
                        bool_at(change, {"loginsUnchecked"}), string_at(change, {"snapshot"})};
  if (json->contains("incident")) state.incident = read_incident(at(*json, {"incident"}));
  if (const Json& origin = at(*json, {"origin"}); !origin.is_null()) {
    state.origin = {read_copy(at(origin, {"copy"})), bool_at(origin, {"served"}), string_at(origin, {"wayBack"})};
  }
  const auto whole = [&](const Member& member) {
    return !member.name.empty() && member.peer_url.contains("://") && state.templates.contains(member.spec.template_id);
  };
  const bool awaits_delivery = state.origin && !state.origin->served &&
                               !std::ranges::contains(state.members, Member::Stage::Active, &Member::stage);
  const bool lacks_source = ((state.restore_snapshot || state.origin) && !state.last_recovery) ||
                            (awaits_delivery && !state.restore_snapshot);
  const auto lacks_values = [](const HeldEdit& edit) { return edit.field.empty() || edit.kept.empty(); };
  if (state.token.empty() || state.spec.size == 0 || state.members.empty() || lacks_source ||
      (state.adoption && std::ranges::any_of(state.adoption->edits, lacks_values)) ||
      !std::ranges::all_of(state.members, whole)) {
    return fail(Code::Corrupt, "the state annotation is incomplete");
  }
  return state;
}

std::string encode(const MemberMetadata& metadata) {
  return api::encode_format({{"epoch", metadata.epoch},
                             {"token", metadata.token},
                             {"peerURL", metadata.peer_url},
                             {"revision", write_member_spec(metadata.spec)},
                             {"restores", metadata.restores},
                             {"mayHaveRun", metadata.may_have_run},
                             {"clusterID", hex_or_empty(metadata.cluster_id)},
                             {"clusterMinor", metadata.cluster_minor},
                             {"claimShape", metadata.pvc_shape},
                             {"inherited", metadata.inherited}});
}

Result<MemberMetadata> decode_member_metadata(std::string_view text) {
  return api::decode_format(text, "the member annotation").transform([](const Json& json) {
    return MemberMetadata{.epoch = int_at(json, "epoch"),
                          .token = string_at(json, {"token"}),
                          .peer_url = string_at(json, {"peerURL"}),
                          .spec = read_member_spec(at(json, {"revision"})),
                          .restores = api::strings_at(json, "restores"),
                          .may_have_run = bool_at(json, {"mayHaveRun"}),
                          .cluster_id = id_at(json, "clusterID"),
                          .cluster_minor = int_at(json, "clusterMinor"),
                          .pvc_shape = string_at(json, {"claimShape"}),
                          .inherited = bool_at(json, {"inherited"})};
  });
}

std::string encode(const RestoreRequest& request) {
  return api::encode_format(
      {{"id", request.id}, {"name", request.name}, {"seed", api::to_json(request.restore_snapshot)}});
}

Result<RestoreRequest> decode_restore_request(std::string_view text) {
  const auto json = api::decode_format(text, "the restore annotation");
  RETURN_IF_ERROR(json);
  RestoreRequest request{string_at(*json, {"id"}), string_at(*json, {"name"}),
                         api::read_restore_snapshot(at(*json, {"seed"}))};
  if (request.id.empty() || request.restore_snapshot.sha256.empty())
    return fail(Code::Corrupt, "the restore annotation is incomplete");
  return request;
}

}  // namespace etcdop::plan
