// promote and clone. A clone is a standby that is promoted as soon as it has caught up.

#include <format>

#include "api/cluster.h"
#include "base/text.h"
#include "pki/encoding.h"
#include "plugin/commands/commands.h"
#include "plugin/report.h"
#include "plugin/transfer.h"

namespace etcdop::plugin {
namespace {

// The status is written every 3 s.
constexpr Duration kRecentChange = 10s;

const Json& standby_of(const Json& cluster) { return at(cluster, {"status", "standby"}); }

std::string standing_of(const Json& cluster) {
  const Json& standby = standby_of(cluster);
  const api::Condition following = condition_of(cluster, Type::Following);
  Rows rows{{"Follows", string_at(standby, {"source"})},
            {"Revision", standby.contains("revision") ? to_text(standby["revision"]) : "not known"},
            {"Behind by", standby.contains("lagSeconds") ? to_text(standby["lagSeconds"]) + "s" : "not known"}};
  if (standby.contains("lastChange")) rows.push_back({"Last change", time_text(standby, "lastChange", wall_time())});
  if (!following.holds && !following.message.empty()) rows.push_back({name_of(following.reason), following.message});
  std::string text = name_of(cluster) + " is a standby.\n\n" + table(rows, 2) +
                     "\nIt applies what can still be read, and then takes writes. That cannot be undone.";
  if (wall_time() - parse_time(string_at(standby, {"lastChange"})).value_or(Time{}) < kRecentChange)
    text += "\nwarning: the source took a write just now. What it takes from now on will not be here.";
  return text;
}

Result<Json> remove_standby(const Session& session, const Json& cluster) {
  return session.kube.patch(controller::kClusters, session.ns, name_of(cluster),
                            {{"metadata", {{"uid", at(cluster, {"metadata", "uid"})}}},
                             {"spec", {{key_in(at(cluster, {"spec"}), "standby"), nullptr}}}});
}

// Fails for what only a person can put right.
Result<> check_going_on(const Json& cluster) {
  if (const api::Condition valid = condition_of(cluster, Type::Valid); valid.fails())
    return fail(Code::Invalid, name_of(cluster) + " is not valid: " + valid.message);
  const Reason progress = condition_of(cluster, Type::Progressing).reason;
  if (progress == Reason::Blocked || progress == Reason::Paused || progress == Reason::Hibernated ||
      condition_of(cluster, Type::Recovering).reason == Reason::AwaitingConsent)
    return fail(Code::NotReady, name_of(cluster) + " gets no further: " + string_at(cluster, {"status", "message"}));
  return {};
}

Result<Json> await_promotion(const Session& session, const Json& patched) {
  return session.follow(
      controller::kClusters, name_of(patched), "the operator carries on with the promotion",
      [&](const Json& now, Progress& progress) -> Result<bool> {
        if (integer_at(now, {"status", "observedGeneration"}) < integer_at(patched, {"metadata", "generation"}))
          return false;
        if (standby_of(now).is_null() && holds(now, Type::Available)) return true;
        if (const Json& spec = at(now, {"spec"}); spec.contains(key_in(spec, "standby")))
          return fail(Code::Conflict, "something has put spec.standby back; remove it from the manifest too");
        RETURN_IF_ERROR(check_going_on(now));
        progress.show(doing_of(now));
        return false;
      });
}

Result<> promote(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Json cluster = TRY(session.cluster());
  const std::string name = name_of(cluster);
  if (standby_of(cluster).is_null()) {
    const api::Condition following = condition_of(cluster, Type::Following);
    return fail(Code::Invalid,
                name + " is not a standby" + (following.reason == Reason::Seeding ? " yet: " + following.message : ""));
  }
  note(standing_of(cluster));
  if (!arguments.has("yes")) RETURN_IF_ERROR(ask("Promote?"));
  const Json patched = TRY(remove_standby(session, cluster));
  if (arguments.has("no-wait")) return print(arguments, patched, "Removed spec.standby from " + name + "\n");
  const Json done = TRY(await_promotion(session, patched));
  const Json& promotion = at(done, {"status", "lastRecovery"});
  const std::string loss = string_at(promotion, {"loss"});
  return print(arguments, done,
               tick() + name + " takes writes, with the data of revision " + to_text(at(promotion, {"revision"})) +
                   "\n" + (loss.empty() ? "" : "  May be lost: " + loss + "\n") +
                   "  Remove spec.standby from its manifest too, if you keep one.\n");
}

// Nothing in it lets the copy pass for its source: no address, no certificate, no password and no backup.
Json spec_of_clone(const Json& source, const api::ClusterSpec& read, const std::string& root_secret) {
  Json spec = at(source, {"spec"});
  for (const char* key : {"standby", "paused", "hibernate", "service", "advertiseClientURLs", "TLS", "auth"})
    spec.erase(key_in(spec, key));
  if (const std::string recovery = key_in(spec, "recovery"); at(spec, {recovery}).is_object())
    spec[recovery].erase(key_in(spec[recovery], "backup"));
  if (!read.version) spec[key_in(spec, "version")] = at(source, {"status", "currentVersion"});
  if (read.tls.for_clients() || !read.tls.given.peer_secret.empty()) spec["TLS"]["auto"] = Json::object();
  if (read.tls.without_client_certificates) spec["TLS"]["clientAuth"] = "None";
  if (!read.root_secret.empty()) spec["auth"]["rootSecret"] = root_secret;
  return spec;
}

// Adds the clone to the source's annotation, or takes it out.
Result<> admit(const Session& session, const std::string& source, const std::string& clone, bool is_admitted) {
  const Json cluster = TRY(session.kube.get(controller::kClusters, session.ns, source));
  Words names = split(string_at(cluster, {"metadata", "annotations", api::kStandbysAnnotation}), ',');
  std::erase_if(names, [&](const std::string& name) { return trim(name).empty() || trim(name) == clone; });
  if (is_admitted) names.push_back(clone);
  const Json value = names.empty() ? Json() : Json(join(names, ","));
  return without_value(session.kube.patch(controller::kClusters, session.ns, source,
                                          {{"metadata", {{"annotations", {{api::kStandbysAnnotation, value}}}}}}));
}

Result<> create_clone(const Session& there, const Json& manifest, const std::string& root_secret) {
  RETURN_IF_ERROR(there.kube.send({"POST", controller::kClusters.path(there.ns) + "?dryRun=All", to_text(manifest)}));
  if (!root_secret.empty()) {
    RETURN_IF_ERROR(there.kube.create(kube::kSecrets, there.ns,
                                      {{"apiVersion", "v1"},
                                       {"kind", "Secret"},
                                       {"metadata", {{"name", root_secret}}},
                                       {"stringData", {{"password", pki::hex_encode(pki::random_bytes(24))}}}}));
  }
  return without_value(there.kube.create(controller::kClusters, there.ns, manifest));
}

Result<Json> await_clone(const Session& there, const std::string& name) {
  const std::string afterwards = name + " stays as a standby. To finish it: " + there.kubectl("etcd promote " + name);
  const Json standby = TRY(
      there.follow(controller::kClusters, name, afterwards, [](const Json& now, Progress& progress) -> Result<bool> {
        if (holds(now, Type::Following)) return true;
        RETURN_IF_ERROR(check_going_on(now));
        progress.show(doing_of(now));
        return false;
      }));
  return await_promotion(there, TRY(remove_standby(there, standby)));
}

Result<> make_clone(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Json source = TRY(session.cluster());
  if (!standby_of(source).is_null()) return fail(Code::Invalid, name_of(source) + " is a standby; clone its source");
  if (!holds(source, Type::Available)) return fail(Code::NotReady, "cannot clone it: " + why_not_serving(source));
  const Session there =
      session.in_namespace(arguments.has("to-namespace") ? arguments.value("to-namespace") : session.ns);
  const std::string& name = arguments.operands.back();

  api::Findings ignored;
  const api::ClusterSpec read = api::read_cluster_spec(at(source, {"spec"}), ignored);
  const std::string root_secret = read.root_secret.empty() ? "" : name + "-root";
  Json manifest{{"apiVersion", api::kApiVersion},
                {"kind", "EtcdCluster"},
                {"metadata", {{"name", name}}},
                {"spec", spec_of_clone(source, read, root_secret)}};
  manifest["spec"]["standby"]["etcdCluster"] = {{"name", name_of(source)}, {"namespace", session.ns}};
  if (const Json& scope = at(source, {"metadata", "annotations", api::kScopeAnnotation}); !scope.is_null())
    manifest["metadata"]["annotations"][api::kScopeAnnotation] = scope;
  api::Findings findings;
  api::check_cluster_name(name, findings);
  api::read_cluster_spec(manifest["spec"], findings);
  RETURN_IF_ERROR(check(findings));

  const std::string full_name = there.ns + "/" + name;
  const bool is_elsewhere = there.ns != session.ns;
  RETURN_IF_ERROR(create_clone(there, manifest, root_secret));
  if (is_elsewhere) RETURN_IF_ERROR(admit(session, name_of(source), full_name, true));
  const Json done = TRY(await_clone(there, name));
  if (is_elsewhere) RETURN_IF_ERROR(admit(session, name_of(source), full_name, false));
  return print(arguments, done,
               std::format("{}{} is a copy of {} at revision {}\n", tick(), full_name, name_of(source),
                           integer_at(done, {"status", "lastRecovery", "revision"})) +
                   (root_secret.empty() ? ""
                                        : "  Root's password is in Secret " + root_secret +
                                              ". Other users have the source's passwords.\n"));
}

}  // namespace

Command promote_command() {
  return {.name = "promote",
          .summary = "Make a standby take writes",
          .description =
              "It shows how far the standby is behind, asks, removes spec.standby, and waits until the cluster serves. "
              "It does not stop the source.",
          .operands = {kClusterOperand},
          .flags = {kYesFlag, kNoWaitFlag, kTimeoutFlag, kOutputFlag},
          .examples = {"promote example"},
          .run = promote};
}

Command clone_command() {
  return {
      .name = "clone",
      .summary = "Make a copy of a running cluster",
      .description =
          "The copy has the same spec and data, and its own cluster ID, certificates and password for root. It gets "
          "none of the source's outside addresses or backups.",
      .operands = {kClusterOperand, {"NAME", Offer::Nothing, true}},
      .flags = {{"to-namespace", "NAME", "Where to make it; the same operator must serve both [the source's]",
                 Offer::Namespaces},
                kTimeoutFlag,
                kOutputFlag},
      .examples = {"clone example rehearsal", "clone example example --to-namespace staging"},
      .run = make_clone};
}

}  // namespace etcdop::plugin
