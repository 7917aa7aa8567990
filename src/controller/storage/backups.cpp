#include "controller/storage/backups.h"

#include "api/backup_status.h"
#include "base/json.h"
#include "controller/observe/objects.h"
#include "kube/client.h"
#include "plan/model/lineage.h"
#include "plan/model/names.h"

namespace etcdop::controller {
namespace {

constexpr int kMostSingleSnapshots = 3;

bool backs_up(const api::BackupSpec& spec, const std::string& ns, const std::string& cluster) {
  const std::string service = plan::client_service_name(cluster);
  const std::string qualified = service + "." + ns + ".";
  return spec.cluster == cluster || std::ranges::any_of(spec.endpoints, [&](const std::string& url) {
           const auto endpoint = api::parse_endpoint(url, false);
           return endpoint && (endpoint->host == service || (endpoint->host + ".").starts_with(qualified));
         });
}

// Without the kind, or the right to see it, there are none for this operator.
Result<> list_if_any(const Context& context, kube::Resource kind, const std::string& ns,
                     const std::function<void(const Json&)>& visit) {
  const auto listed = context.kube.list(kind, ns, {}, visit);
  if (!failed_with(listed, Code::NotFound) && !failed_with(listed, Code::Forbidden)) RETURN_IF_ERROR(listed);
  return {};
}

}  // namespace

Result<std::vector<std::string>> backups_of(const Context& context, const plan::Observed& cluster, Backups which) {
  struct Found {
    std::string name;
    bool is_series = false;
    std::optional<Time> last_success;
  };
  std::vector<Found> found;
  RETURN_IF_ERROR(list_if_any(context, kBackups, cluster.namespace_name, [&](const Json& object) {
    api::Findings ignored;
    const api::BackupSpec spec = api::read_backup_spec(at(object, {"spec"}), ignored);
    if (!backs_up(spec, cluster.namespace_name, cluster.name)) return;
    const api::BackupStatus status = api::read_backup_status(at(object, {"status"}));
    const api::Condition* restorable = api::find_condition(status.conditions, api::ConditionType::Restorable);
    const bool is_current = restorable != nullptr && restorable->holds && cluster.state &&
                            status.last_snapshot.cluster_id == cluster.state->cluster_id;
    if (which != Backups::Current || is_current)
      found.push_back({string_at(object, {"metadata", "name"}), spec.is_series(), status.last_success});
  }));
  std::ranges::stable_sort(found, std::greater(),
                           [](const Found& one) { return std::pair(one.is_series, one.last_success); });
  std::vector<std::string> names;
  for (int singles = 0; const Found& one : found)
    if (which == Backups::All || (one.last_success && (one.is_series || ++singles <= kMostSingleSnapshots)))
      names.push_back(one.name);
  return names;
}

Result<protocol::Lineage> lineage_of_source(const Context& context, const Key& backup, const api::BackupSpec& spec) {
  protocol::Lineage lineage{.name = backup.ns + "/" + (spec.external.empty() ? backup.name : spec.external)};
  const auto take = [&](const Json& object) {
    if (!backs_up(spec, backup.ns, string_at(object, {"metadata", "name"}))) return;
    const plan::Observed cluster = read_cluster(object).observed;
    lineage = plan::lineage_of(cluster);
    // If it serves without ever having had a state, it has yet to be adopted: the legacy snapshots are of its past.
    if (!cluster.state && cluster.cluster_id_in_status == 0) lineage.ancestors.emplace_back();
  };
  if (!spec.endpoints.empty()) RETURN_IF_ERROR(list_if_any(context, kClusters, backup.ns, take));
  if (spec.cluster.empty()) return lineage;
  const auto cluster = context.kube.get(kClusters, backup.ns, spec.cluster);
  if (failed_with(cluster, Code::NotFound)) return protocol::Lineage{.name = backup.ns + "/" + spec.cluster};
  take(TRY(cluster));
  return lineage;
}

api::PodPolicy pod_policy_of_source(const Context& context, const std::string& ns, const api::BackupSpec& spec) {
  api::PodPolicy policy;
  (void)context.kube.list(kClusters, ns, {}, [&](const Json& object) {
    if (!backs_up(spec, ns, string_at(object, {"metadata", "name"}))) return;
    if (const auto state = read_cluster(object).observed.state)
      policy = api::with_metadata(state->spec.pod, state->spec.common);
  });
  return policy;
}

Result<std::vector<plan::ChangeLog>> change_logs_of(const Context& context, const std::string& ns,
                                                    std::uint64_t cluster_id) {
  std::vector<plan::ChangeLog> logs;
  RETURN_IF_ERROR(list_if_any(context, kBackups, ns, [&](const Json& object) {
    if (const auto log = read_change_log(object); log && log->cluster_id == cluster_id) logs.push_back(*log);
  }));
  return logs;
}

}  // namespace etcdop::controller
