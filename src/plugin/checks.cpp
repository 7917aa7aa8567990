#include "plugin/checks.h"

#include <set>

#include "base/text.h"
#include "controller/observe/fresh_read.h"
#include "plan/headline.h"
#include "plan/model/names.h"
#include "plan/model/versions.h"
#include "plan/model/view.h"
#include "plan/plan.h"
#include "plugin/report.h"

namespace etcdop::plugin {
namespace {

using Level = Finding::Level;

constexpr kube::Resource kStorageClasses{"storage.k8s.io/v1", "storageclasses"};
using controller::kZoneLabel;

// What the checks go by. `observed` lacks the members' answers if they could not be asked.
struct Subject {
  const Session& session;
  const Json& object;
  const Json& report;
  const plan::Observed& observed;

  [[nodiscard]] std::string command(const std::string& verb) const {
    return session.kubectl("etcd " + verb + " " + name_of(object));
  }
  [[nodiscard]] std::string message_of(Type condition) const { return condition_of(object, condition).message; }
  // Of any member.
  [[nodiscard]] std::int64_t largest(std::string_view key) const {
    std::int64_t most = 0;
    for (const Json& member : report["members"]) most = std::max(most, integer_at(member, {key}));
    return most;
  }
  [[nodiscard]] bool fails(Type condition) const { return condition_of(object, condition).fails(); }
};

void check_health(const Subject& subject, Findings& findings) {
  const Json& report = subject.report;
  if (subject.fails(Type::Valid))
    findings.push_back({Level::Failure, "spec", subject.message_of(Type::Valid),
                        "Edit the manifest. Meanwhile the last valid spec holds"});
  if (bool_at(report, {"operatorIsBehind"}))
    findings.push_back({Level::Warning, "spec", "the operator has not seen its latest edit",
                        "Check that an operator runs and serves this cluster"});
  for (const Json& why : at(report, {"unreached"}))
    findings.push_back({Level::Unknown, "members", "going by the operator's word, since " + string_at(why, {})});
  const Reason reason = condition_of(subject.object, Type::Available).reason;
  if (reason == Reason::Hibernated) return findings.push_back({Level::Fine, "quorum", "hibernating"});
  if (!bool_at(report, {"available"})) {
    const bool has_run = report.contains("clusterID") && reason != Reason::Creating;
    findings.push_back({Level::Failure, "quorum", why_not_serving(subject.object),
                        report.contains("incident") ? subject.command("recover")
                        : has_run                   ? "Bring a majority of the members back"
                                                    : ""});
  } else {
    findings.push_back(
        {Level::Fine, "quorum", "a majority of " + counted(std::ssize(report["members"]), "member") + " serves"});
  }
  std::set<std::string> diagnosed;
  for (const Json& problem : at(report, {"problems"})) {
    const std::string member = *diagnosed.insert(string_at(problem, {"member"})).first;
    findings.push_back({Level::Failure, "members",
                        (member.empty() ? "" : member + ": ") + string_at(problem, {"message"}),
                        string_at(problem, {"nextStep"})});
  }
  for (const Json& member : report["members"]) {
    if ((!member.contains("problem") && member["role"] != "down") || diagnosed.contains(string_at(member, {"name"})))
      continue;
    findings.push_back(
        {Level::Warning, "members", string_at(member, {"name"}) + ": " + member.value("problem", "it is down"),
         "See its events and log: " + subject.session.kubectl("describe pod " + string_at(member, {"name"}))});
  }
  if (subject.fails(Type::Consistent))
    findings.push_back({Level::Failure, "data", subject.message_of(Type::Consistent),
                        "Replace the member that differs, or restore a backup"});
  for (const auto& [type, topic] : {std::pair(Type::AuthReady, "auth"), {Type::CertificatesValid, "certificates"}})
    if (const api::Condition condition = condition_of(subject.object, type);
        condition.fails() && !condition.message.empty())
      findings.push_back({Level::Failure, topic, condition.message, plan::next_step_for(condition)});
  if (subject.fails(Type::PeerPortProtected))
    findings.push_back({Level::Failure, "peer port", "it is open", subject.message_of(Type::PeerPortProtected)});
  if (subject.fails(Type::QuorumGuarded))
    findings.push_back({Level::Warning, "drains", "no PDB guards the quorum", subject.message_of(Type::QuorumGuarded)});
}

// By the members' own word, and this plugin's table of releases.
void check_version(const Subject& subject, Findings& findings) {
  std::set<api::Version> versions;
  for (const Json& member : subject.report["members"])
    if (const auto version = api::parse_version(string_at(member, {"version"}))) versions.insert(*version);
  for (const api::Version& version : versions) {
    const api::Condition support = plan::version_supported(version);
    findings.push_back(support.holds     ? Finding{Level::Fine, "version", "etcd " + version.text() + " is supported"}
                       : support.unknown ? Finding{Level::Unknown, "version", support.message}
                                         : Finding{Level::Warning, "version", support.message,
                                                   is_kind(subject.object, "EtcdCluster")
                                                       ? "Set spec.version; the operator takes the steps in between"
                                                       : "Upgrade one minor version at a time"});
  }
}

// Each launcher looks its own name up, so this is DNS as the members get it.
void check_dns(const Subject& subject, Findings& findings) {
  const plan::Observed& observed = subject.observed;
  const std::size_t before = findings.size();
  for (const std::string& name : {observed.name, plan::client_service_name(observed.name)}) {
    const auto service =
        std::ranges::find(observed.services, name, [](const plan::Service& each) { return each.shape.name; });
    if (service == observed.services.end()) {
      findings.push_back({Level::Failure, "DNS", "Service " + name + " is missing",
                          "The operator makes it, once it runs, may create Services and has a valid spec"});
    } else if (service->owner == plan::Owner::Another) {
      findings.push_back(
          {Level::Failure, "DNS", "Service " + name + " belongs to something else", "Delete or rename it"});
    }
  }
  const auto unresolved = std::ranges::find_if(observed.pods, [](const plan::Pod& pod) {
    return pod.launcher_status && !pod.launcher_status->unresolved_host.empty();
  });
  if (unresolved != observed.pods.end()) {
    findings.push_back(
        {Level::Failure, "DNS", unresolved->launcher_status->unresolved_host + " does not resolve in its pod",
         "Make spec.pod.ClusterDomain match Kubernetes' own, and let the pods reach its DNS on port 53"});
  }
  if (findings.size() > before) return;
  if (std::ranges::any_of(observed.pods, [](const plan::Pod& pod) { return pod.launcher_status.has_value(); })) {
    findings.push_back(
        {Level::Fine, "DNS", "both Services are there, and no member reports a name that does not resolve"});
  } else {
    findings.push_back({Level::Unknown, "DNS", "both Services are there, but no member could be asked about its name"});
  }
}

std::optional<Finding> check_storage_class(const Subject& subject, const api::PvcPolicy& policy) {
  const auto classes = subject.session.in_namespace("").list(kStorageClasses);
  if (!classes || policy.storage_class == "") return std::nullopt;
  const auto found = std::ranges::find_if(*classes, [&](const Json& each) {
    if (policy.storage_class) return name_of(each) == *policy.storage_class;
    return string_at(each, {"metadata", "annotations", "storageclass.kubernetes.io/is-default-class"}) == "true";
  });
  if (found != classes->end()) return std::nullopt;
  Words names;
  std::ranges::transform(*classes, std::back_inserter(names), name_of);
  return Finding{
      Level::Failure, "storage",
      policy.storage_class ? "there is no StorageClass " + *policy.storage_class : "there is no default StorageClass",
      names.empty() ? "Install a volume provisioner, or for data that goes with its pod set spec.pod.emptyDir: {}"
                    : "Set spec.pod.persistentVolumeClaimSpec.storageClassName to one of: " + join(names, ", ")};
}

Finding check_storage(const Subject& subject) {
  const auto policy = plan::spec_in_force(subject.observed, {}, wall_time()).pod.pvc;
  if (!policy && holds(subject.object, Type::Durable))
    return {Level::Fine, "storage", "the data lives in the pods, and is covered " + subject.message_of(Type::Durable)};
  if (!policy) {
    return {Level::Warning, "storage",
            "the data lives only in the pods, so it is lost if a majority of them go at once",
            "Set spec.pod.persistentVolumeClaimSpec. The operator moves the members one at a time"};
  }
  const auto& pvcs = subject.observed.pvcs;
  const auto unbound = std::ranges::find(pvcs, false, &plan::Pvc::bound);
  if (unbound != pvcs.end() || pvcs.empty()) {
    if (auto finding = check_storage_class(subject, *policy)) return *finding;
  }
  if (unbound != pvcs.end()) {
    return {Level::Failure, "storage",
            "PVC " + unbound->name + (unbound->lost ? " has lost its volume" : " has no volume yet"),
            "See why: " + subject.session.kubectl("describe pvc " + unbound->name)};
  }
  // Defragmenting writes a second copy.
  if (const std::int64_t quota = subject.largest("quota"); policy->bytes < 2 * quota) {
    return {Level::Warning, "storage",
            "PVCs of " + size_text(policy->bytes) + " would fill before the quota of " + size_text(quota) +
                " and its defragmentation",
            "Raise the PVCs' size to twice the quota, or lower spec.etcd.quota"};
  }
  return {Level::Fine, "storage", counted(std::ssize(pvcs), "PVC") + " of " + size_text(policy->bytes) + ", all bound"};
}

// The place whose loss would take the quorum, as "node1 has 2", or empty.
std::string weak_spot(const std::multiset<std::string>& places) {
  const int voters = static_cast<int>(places.size());
  const auto weak = std::ranges::find_if(places, [&](const std::string& place) {
    return !place.empty() && voters - static_cast<int>(places.count(place)) < plan::quorum_of(voters);
  });
  return weak == places.end()
             ? ""
             : *weak + " has " + std::to_string(places.count(*weak)) + " of " + counted(voters, "member");
}

Finding check_spread(const Subject& subject) {
  const Json& members = subject.report["members"];
  if (members.size() < 3)
    return {Level::Warning, "spread", "with " + counted(std::ssize(members), "member") + ", any failure is an outage",
            "Use three members: spec.size"};
  std::map<std::string, std::string> zone_of;
  std::set<std::string> all_zones;
  for (const Json& node : subject.session.in_namespace("").list(kube::kNodes).value_or(std::vector<Json>()))
    all_zones.insert(zone_of[name_of(node)] = string_at(node, {"metadata", "labels", kZoneLabel}));
  all_zones.erase("");
  std::multiset<std::string> nodes;
  std::multiset<std::string> zones;
  for (const Json& member : members) zones.insert(zone_of[*nodes.insert(string_at(member, {"node"}))]);
  if (const std::string weak = weak_spot(nodes); !weak.empty())
    return {Level::Warning, "spread", "node " + weak + ", so losing it loses the quorum",
            "With a node for each member, set spec.pod.antiAffinity to true"};
  // With two zones, one always has the majority.
  if (const std::string weak = weak_spot(zones); !weak.empty() && all_zones.size() > 2) {
    return {Level::Warning, "spread", "zone " + weak + ", so losing it loses the quorum",
            std::string("Add a spec.pod.topologySpreadConstraints over ") + kZoneLabel + " with DoNotSchedule"};
  }
  if (nodes.contains("")) return {Level::Unknown, "spread", "not every member's node is known"};
  return {Level::Fine, "spread",
          std::string("the quorum outlasts any one node") + (all_zones.size() > 2 ? " or zone" : "")};
}

void check_space(const Subject& subject, Findings& findings) {
  const std::int64_t size = subject.largest("dbSize");
  const std::int64_t quota = subject.largest("quota");
  if (size == 0 || quota <= 0) return;
  const std::int64_t percent = size * 100 / quota;
  const Level level = percent >= 100 || to_text(at(subject.report, {"alarms"})).contains("NOSPACE") ? Level::Failure
                      : percent >= 80                                                               ? Level::Warning
                                                                                                    : Level::Fine;
  findings.push_back({level, "space",
                      "the database has " + size_text(size) + ", " + std::to_string(percent) + "% of its quota",
                      level == Level::Fine            ? ""
                      : subject.fails(Type::HasSpace) ? subject.message_of(Type::HasSpace)
                                                      : "Delete keys, or raise the quota"});
}

void check_certificates(const Subject& subject, Findings& findings) {
  const Json& certificates = at(subject.report, {"certificates"});
  if (certificates.empty()) return;
  const Json& worst = *std::ranges::min_element(certificates, {}, [](const Json& each) {
    return std::pair(!each.contains("problem"), string_at(each, {"expires"}));
  });
  const std::string secret = "Secret " + string_at(worst, {"secret"});
  const bool automatic = subject.observed.spec.tls.automatic.has_value();
  const std::string fix = automatic ? "The operator renews it, if it runs and may write Secrets"
                                    : "Put a new one in the Secret. Members take it up by themselves";
  if (worst.contains("problem"))
    return findings.push_back({Level::Failure, "certificates", secret + ": " + string_at(worst, {"problem"}), fix});
  const Duration margin = automatic ? subject.observed.spec.tls.automatic->validity / 6 : Duration(14 * 24h);
  const bool soon = parse_time(string_at(worst, {"expires"})).value_or(Time{}) - wall_time() < margin;
  findings.push_back({soon ? Level::Warning : Level::Fine, "certificates",
                      "the first to expire is in " + secret + ", " + time_text(worst, "expires", wall_time()),
                      soon ? fix : ""});
}

Finding check_backups(const Subject& subject) {
  if (!subject.report.contains("backups")) return {Level::Unknown, "backups", "cannot list EtcdBackups"};
  const Json& backups = subject.report["backups"];
  const auto failing = std::ranges::find_if(backups, [](const Json& each) { return each.contains("problem"); });
  if (failing != backups.end()) {
    return {Level::Failure, "backups", string_at(*failing, {"name"}) + ": " + string_at(*failing, {"problem"}),
            "Fix that. The operator keeps trying"};
  }
  const auto periodic = std::ranges::find_if(backups, [](const Json& each) { return each["schedule"] != "once"; });
  if (periodic == backups.end())
    return {Level::Warning, "backups", "none is scheduled",
            "Apply an EtcdBackup with backupPolicy.schedule. For one now: " + subject.command("backup")};
  const std::string age = time_text(*periodic, "restorableTo", wall_time());
  if (age.empty()) return {Level::Unknown, "backups", string_at(*periodic, {"name"}) + " has stored nothing yet"};
  if (!bool_at(*periodic, {"checked"})) {
    return {Level::Unknown, "backups",
            string_at(*periodic, {"name"}) + " has stored the data of " + age +
                ", but that has not been seen there lately"};
  }
  return {Level::Fine, "backups", string_at(*periodic, {"name"}) + " can restore the data of " + age};
}

}  // namespace

Findings check_cluster(const Session& session, const Json& cluster) {
  Probe probe(session);
  Result<Look> look;
  const Json report = gather_report(session, cluster, probe, look);
  const bool ours = is_kind(cluster, "EtcdCluster");
  if (!look && ours)
    look =
        controller::read_around(session.kube, cluster).transform([](const auto& read) { return Look{read.observed}; });
  const plan::Observed observed = look ? look->observed : plan::Observed{};
  const Subject subject{session, cluster, report, observed};
  Findings findings;
  check_health(subject, findings);
  check_version(subject, findings);
  if (look) {
    check_dns(subject, findings);
    findings.push_back(check_storage(subject));
  }
  if (!report["members"].empty()) findings.push_back(check_spread(subject));
  check_space(subject, findings);
  check_certificates(subject, findings);
  findings.push_back(check_backups(subject));
  return findings;
}

}  // namespace etcdop::plugin
