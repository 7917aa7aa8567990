#include "base/text.h"
#include "plugin/commands/commands.h"
#include "plugin/forecast.h"
#include "plugin/operator.h"
#include "plugin/probe.h"

namespace etcdop::plugin {
namespace {

// The operator reads the cluster's domain in its own pod. The certificates that it has issued show what it found.
std::string domain_in_certificates(const Session& session, const plan::Observed& observed) {
  const std::string stem = "*." + observed.name + "." + observed.namespace_name + ".svc.";
  for (const auto& leaf : observed.leaves) {
    const auto secret = controller::get_secret(session.kube, session.ns, leaf.name);
    const auto certificates = pki::parse_certificates(secret ? secret->value("tls.crt") : "");
    if (!certificates) continue;
    std::string domain;
    for (const std::string& name : certificates->front().dns_names)
      if (name.starts_with(stem) && (domain.empty() || "." + domain == observed.spec.pod.cluster_domain))
        domain = name.substr(stem.size());
    if (!domain.empty()) return domain;
  }
  return "";
}

Result<Json> plan_for(const Session& session, const Json& present, const Json& wanted) {
  Probe probe(session);
  const auto look = TRY(probe.look(wanted));
  if (!look.unreached.empty()) return fail(Code::Unavailable, "cannot see all members: " + look.unreached.front());
  const auto pod = find_operator(session);
  auto options = TRY(
      during("the operator's flags", controller::read_options(pod ? operator_command(at(*pod, {"spec"})) : Words{})));
  const std::string domain =
      options.cluster_domain.empty() ? domain_in_certificates(session, look.observed) : options.cluster_domain;
  if (!domain.empty()) options.settings.cluster_domain = domain;
  Forecast seen =
      forecast(look.observed, options.settings, wall_time(), [&](plan::Observed& adopted) { probe.ask(adopted); });
  if (!pod) seen.warnings.push_back("assuming that the operator has its default flags, since " + pod.error().message);
  Json json{
      {"namespace", session.ns},
      {"name", name_of(wanted)},
      {"exists", !present.is_null()},
      {"edits", present.is_null() ? Json::array() : edits_between(at(present, {"spec"}), at(wanted, {"spec"}), "spec")},
      {"effects", seen.effects},
      {"steps", seen.steps},
      {"warnings", seen.warnings}};
  if (!seen.refusal.empty()) json["refusal"] = seen.refusal;
  if (!seen.waiting.empty()) json["waiting"] = seen.waiting;
  return json;
}

// The API server merges and checks the manifest exactly as `kubectl apply` would have it, and stores nothing.
Result<Json> plan_for_manifest(const Session& session, const Json& manifest) {
  const std::string own = string_at(manifest, {"metadata", "namespace"});
  const Session there = session.in_namespace(own.empty() || session.arguments.has("namespace") ? session.ns : own);
  const auto wanted =
      TRY(kubectl_output(session.arguments,
                         {"apply", "--dry-run=server", "--output=json", "--filename=-", "--namespace=" + there.ns},
                         to_text(manifest))
              .and_then(parse_json));
  const auto present = there.kube.get(controller::kClusters, there.ns, name_of(wanted));
  if (!present && present.error().code != Code::NotFound) return present;
  return plan_for(there, present.value_or(Json()), wanted);
}

Result<Json> all_plans(const Session& session) {
  Json plans = Json::array();
  const auto keep = [&](Json plan) { plans.push_back(std::move(plan)); };
  if (!session.arguments.has("filename")) {
    const auto plan =
        session.cluster().and_then([&](const Json& cluster) { return plan_for(session, cluster, cluster); });
    RETURN_IF_ERROR(plan.transform(keep));
    return plans;
  }
  const auto manifests = TRY(read_manifests(session.arguments));
  const std::string only = session.arguments.cluster();
  for (const Json& manifest : manifests)
    if (is_kind(manifest, "EtcdCluster") && (only.empty() || name_of(manifest) == only))
      RETURN_IF_ERROR(plan_for_manifest(session, manifest).transform(keep));
  if (!plans.empty()) return plans;
  return fail(Code::Invalid, "there is no EtcdCluster " + (only.empty() ? "" : only + " ") + "in " +
                                 join(session.arguments.values("filename"), " or "));
}

Rows edit_rows(const Json& plan) {
  Rows rows;
  for (const Json& edit : plan["edits"]) {
    const std::string from = to_text(at(edit, {"from"}));
    const std::string to = to_text(at(edit, {"to"}));
    if (!edit.contains("from"))
      rows.push_back({paint(Tone::Good, "+"), edit["field"], to});
    else if (!edit.contains("to"))
      rows.push_back({paint(Tone::Bad, "-"), edit["field"], from});
    else
      rows.push_back({paint(Tone::Warning, "~"), edit["field"], join({from, to}, " → ")});
  }
  return rows;
}

std::string plan_text(const Json& plan) {
  Rows refusals;
  Rows effects;
  Rows steps;
  Rows warnings;
  if (plan.contains("refusal")) refusals.push_back({paint(Tone::Bad, "✗"), plan["refusal"]});
  for (const Json& effect : plan["effects"]) effects.push_back({"•", effect});
  for (const Json& step : plan["steps"]) steps.push_back({std::to_string(steps.size() + 1) + ".", step});
  if (plan.contains("waiting")) steps.push_back({"…", plan["waiting"]});
  for (const Json& warning : plan["warnings"]) warnings.push_back({paint(Tone::Warning, "!"), warning});
  const bool idle = effects.empty() && steps.empty();
  const std::string verdict = !refusals.empty() ? "the operator would refuse this spec, and touch nothing for it"
                              : idle            ? "the operator has nothing to do"
                              : effects.empty() && !plan.contains("waiting")
                                  ? "no member would be added, removed or replaced"
                                  : "";
  return "EtcdCluster " + paint(Tone::Strong, string_at(plan, {"namespace"}) + "/" + string_at(plan, {"name"})) +
         (bool_at(plan, {"exists"}) ? "" : " (new)") + (verdict.empty() ? "" : ": " + verdict) + "\n" +
         section("The edit", edit_rows(plan)) + section("Refused", refusals) + section("The operator would", effects) +
         section("Its first steps", steps) + section("Warnings", warnings) + "\n";
}

Result<> plan(const Session& session) {
  const auto plans = TRY(all_plans(session));
  std::string text;
  for (const Json& each : plans) text += plan_text(each);
  RETURN_IF_ERROR(
      print(session.arguments, {{"items", plans}}, text + paint(Tone::Faint, "Nothing was changed.") + "\n"));
  if (std::ranges::any_of(plans, [](const Json& each) { return each.contains("refusal"); }))
    return fail(Code::Invalid, "");
  return {};
}

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "Say what the operator would do, and why, without changing anything",
          .description =
              "It observes the cluster and runs the operator's own planner. With -f it plans for the manifest as "
              "kubectl apply would leave it. Without, it plans for the cluster as it is, which for a cluster of "
              "coreos/etcd-operator is the takeover. It fails if the operator would refuse the spec.",
          .operands = {kClusterOperand},
          .flags = {kFilenameFlag, kRecursiveFlag, kOperatorNamespaceFlag, kOutputFlag},
          .examples = {"plan -f cluster.yaml", "plan example"},
          .run = plan};
}

}  // namespace etcdop::plugin
