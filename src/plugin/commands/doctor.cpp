#include "base/text.h"
#include "plugin/checks.h"
#include "plugin/commands/commands.h"
#include "plugin/operator.h"

namespace etcdop::plugin {
namespace {

using Level = Finding::Level;

struct Right {
  std::string group;
  std::string resource;  // with any subresource after a slash
  Words verbs;
  std::string purpose;
  bool vital = false;
};

const std::vector<Right> kOperatorRights{
    {api::kGroup, "etcdclusters", {"list", "watch", "patch"}, "run clusters", true},
    {"", "pods", {"list", "watch", "create", "patch", "delete"}, "run members", true},
    {"", "services", {"list", "watch", "create", "patch"}, "give members their names", true},
    {"", "persistentvolumeclaims", {"list", "watch", "create", "patch", "delete"}, "keep data on PVCs", true},
    {api::kGroup, "etcdclusters/status", {"patch"}, "report status"},
    {"policy",
     "poddisruptionbudgets",
     {"list", "watch", "create", "patch", "delete"},
     "guard the quorum against drains"},
    {"", "secrets", {"get", "create", "update"}, "read and issue certificates"},
    {api::kGroup, "etcdbackups", {"list", "watch"}, "back up"},
    {api::kGroup, "etcdrestores", {"list", "watch"}, "restore"},
    {api::kGroup, "etcdqueries", {"list", "watch", "delete"}, "answer history and diff"},
    {"networking.k8s.io",
     "networkpolicies",
     {"list", "watch", "create", "patch", "delete"},
     "keep other namespaces from a plaintext cluster"},
    {"", "events", {"create", "list"}, "announce what it does, and say why a volume is stuck"}};

const std::vector<Right> kUserRights{
    {"", "pods/portforward", {"create"}, "ask members directly, as most commands do"},
    {"", "pods/exec", {"create"}, "use ctl"},
    {"", "secrets", {"get"}, "reach a cluster that has TLS or auth"},
    {api::kGroup, "etcdclusters", {"patch"}, "use plan -f, defrag, promote, restart and recover"},
    {api::kGroup, "etcdbackups", {"create"}, "use backup"},
    {api::kGroup, "etcdrestores", {"create"}, "use restore"},
    {api::kGroup, "etcdqueries", {"create", "delete"}, "use history, diff and restore --prefix"}};

// `subject` is a review's spec that names someone else, or is empty for the user.
Result<Words> refused_verbs(const Session& session, const Json& subject, const Right& right) {
  const Words parts = split(right.resource, '/');
  Words refused;
  for (const std::string& verb : right.verbs) {
    Json review{{"spec", subject}};
    review["spec"]["resourceAttributes"] = {{"namespace", session.ns},
                                            {"verb", verb},
                                            {"group", right.group},
                                            {"resource", parts[0]},
                                            {"subresource", parts.size() > 1 ? parts[1] : ""}};
    const auto answer =
        TRY(subject.empty()
                ? session.kube.create({"authorization.k8s.io/v1", "selfsubjectaccessreviews"}, "", review)
                : session.kube.create({"authorization.k8s.io/v1", "localsubjectaccessreviews"}, session.ns, review));
    if (!bool_at(answer, {"status", "allowed"})) refused.push_back(verb);
  }
  return refused;
}

Findings check_rights(const Session& session, const std::string& who, const Json& subject,
                      const std::vector<Right>& rights) {
  Findings findings;
  for (const Right& right : rights) {
    const auto refused = refused_verbs(session, subject, right);
    if (!refused)
      return {{Level::Unknown, "permissions", "cannot ask what " + who + " may do: " + refused.error().message}};
    if (refused->empty()) continue;
    findings.push_back({right.vital ? Level::Failure : Level::Warning, "permissions", who + " cannot " + right.purpose,
                        std::string("Add to ") + (subject.empty() ? "your" : "its") + " Role: {apiGroups: [\"" +
                            right.group + "\"], resources: [" + right.resource + "], verbs: [" + join(*refused, ", ") +
                            "]}"});
  }
  if (findings.empty()) findings.push_back({Level::Fine, "permissions", who + " may do all that is needed"});
  return findings;
}

Finding check_definitions(const Session& session) {
  const auto served = session.kube.get_path(std::string("/apis/") + api::kApiVersion);
  if (!served && served.error().code != Code::NotFound)
    return {Level::Failure, "Kubernetes", served.error().message, "Check the kubeconfig and the network"};
  Words missing{"etcdclusters", "etcdbackups", "etcdrestores"};
  const Json group = served.value_or(Json());
  for (const Json& resource : at(group, {"resources"})) std::erase(missing, string_at(resource, {"name"}));
  if (missing.empty()) return {Level::Fine, "CRDs", "installed"};
  return {missing.front() == "etcdclusters" ? Level::Failure : Level::Warning, "CRDs",
          "Kubernetes does not know " + join(missing, ", "),
          "Apply the release's CRDs: kubectl apply --server-side -f deploy/crds"};
}

Findings check_operator(const Session& session) {
  const auto pod = find_operator(session);
  if (!pod) {
    // It may also run outside Kubernetes.
    return {
        {pod.error().code == Code::NotFound ? Level::Warning : Level::Unknown, "operator",
         pod.error().code == Code::NotFound ? pod.error().message
                                            : "it is not in this namespace, and you may not look in the others",
         "Install it here, add this namespace to its watchNamespaces, or say where it runs with --operator-namespace"}};
  }
  const std::string ns = string_at(*pod, {"metadata", "namespace"});
  Findings findings{{Level::Fine, "operator", ns + "/" + name_of(*pod) + " is running"}};
  if (!is_ready(*pod)) {
    findings = {{Level::Failure, "operator", ns + "/" + name_of(*pod) + " is not ready",
                 "See why: " + session.in_namespace(ns).kubectl("describe pod " + name_of(*pod))}};
  }
  const Json account{{"user", "system:serviceaccount:" + ns + ":" + string_at(*pod, {"spec", "serviceAccountName"})},
                     {"groups", {"system:serviceaccounts", "system:serviceaccounts:" + ns, "system:authenticated"}}};
  findings.append_range(check_rights(session, "the operator", account, kOperatorRights));
  return findings;
}

struct Verdict {
  Json findings = Json::array();
  std::string text;
  int warnings = 0;
  int failures = 0;

  void add(const std::string& title, const Findings& found) {
    constexpr std::array kLevels{"ok", "unknown", "warning", "failure"};
    const std::array marks{paint(Tone::Good, "✓"), paint(Tone::Faint, "?"), paint(Tone::Warning, "!"),
                           paint(Tone::Bad, "✗")};
    Rows rows;
    for (const Finding& finding : found) {
      const auto level = std::to_underlying(finding.level);
      Json& json = findings.emplace_back(
          Json{{"subject", title}, {"level", kLevels.at(level)}, {"topic", finding.topic}, {"message", finding.what}});
      rows.push_back({marks.at(level), finding.topic, finding.what});
      warnings += finding.level == Level::Warning ? 1 : 0;
      failures += finding.level == Level::Failure ? 1 : 0;
      if (finding.fix.empty()) continue;
      json["mend"] = finding.fix;
      rows.push_back({"", "", paint(Tone::Faint, "→ ") + finding.fix});
    }
    text += section(title, rows);
  }
};

Result<std::vector<Json>> clusters_to_check(const Session& session) {
  if (!session.arguments.cluster().empty())
    return session.any_cluster().transform([](const Json& one) { return std::vector<Json>(1, one); });
  auto clusters = session.list(controller::kClusters);
  if (clusters) clusters->append_range(session.list(controller::kExternalEtcds).value_or(std::vector<Json>()));
  return clusters;
}

Result<> doctor(const Session& session) {
  Verdict verdict;
  {
    Progress progress;
    progress.show("Checking namespace " + session.ns);
    Findings findings{check_definitions(session)};
    const bool can_go_on = findings.front().level != Level::Failure;
    if (can_go_on) {
      findings.append_range(check_operator(session));
      findings.append_range(check_rights(session, "you", Json::object(), kUserRights));
    }
    verdict.add("Namespace " + session.ns, findings);
    for (const Json& cluster : TRY(can_go_on ? clusters_to_check(session) : std::vector<Json>())) {
      progress.show("Checking " + name_of(cluster));
      verdict.add(string_at(cluster, {"kind"}) + " " + name_of(cluster), check_cluster(session, cluster));
    }
  }
  const std::string summary = verdict.failures + verdict.warnings == 0 ? "All is well."
                                                                       : counted(verdict.failures, "failure") + ", " +
                                                                             counted(verdict.warnings, "warning") + ".";
  RETURN_IF_ERROR(
      print(session.arguments, {{"items", verdict.findings}}, verdict.text.substr(1) + "\n" + summary + "\n"));
  if (verdict.failures > 0) return fail(Code::NotReady, "");
  return {};
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check permissions, DNS, storage, spread and more, and say how to fix each",
          .description =
              "Without CLUSTER it checks every cluster in the namespace. It changes nothing, and fails if a check "
              "does; warnings pass.",
          .operands = {kClusterOperand},
          .flags = {kOperatorNamespaceFlag, kOutputFlag},
          .examples = {"doctor", "doctor example -o json"},
          .run = doctor};
}

}  // namespace etcdop::plugin
