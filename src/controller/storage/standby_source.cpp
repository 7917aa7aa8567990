#include "controller/storage/standby_source.h"

#include <format>

#include "base/json.h"
#include "base/text.h"
#include "controller/storage/backups.h"
#include "etcd/choose.h"
#include "plan/model/lineage.h"

namespace etcdop::controller {
namespace {

std::string namespace_of(const Key& standby, const api::StandbySource& source) {
  return source.cluster.empty() || source.cluster_namespace.empty() ? standby.ns : source.cluster_namespace;
}

// The answer is the same whether or not it exists, so that a tenant learns nothing of another's clusters.
Result<> check_admitted(const Context& context, const Key& standby, const api::StandbySource& source) {
  const auto object = context.kube.get(kClusters, source.cluster_namespace, source.cluster);
  if (!failed_with(object, Code::NotFound)) RETURN_IF_ERROR(object);
  const std::string admitted = object ? string_at(*object, {"metadata", "annotations", api::kStandbysAnnotation}) : "";
  if (std::ranges::contains(split(admitted, ','), standby.text(), trim)) return {};
  return fail(Code::NotReady, std::format("it is in another namespace, so it has to list {} in its annotation {}",
                                          standby.text(), api::kStandbysAnnotation));
}

}  // namespace

Result<std::vector<etcd::Target>> members_of_source(const Context& context, const Key& standby,
                                                    const api::StandbySource& source) {
  const std::string ns = namespace_of(standby, source);
  if (ns != standby.ns) RETURN_IF_ERROR(check_admitted(context, standby, source));
  return members_to_back_up(context, ns, {.cluster = source.cluster, .external = source.external});
}

Result<LiveSource> look_at_source(const Context& context, const Key& standby, const api::StandbySource& source) {
  const std::vector<etcd::Target> members = TRY(members_of_source(context, standby, source));
  protocol::Lineage lineage = TRY(lineage_of_source(context, {namespace_of(standby, source), source.cluster},
                                                    {.cluster = source.cluster, .external = source.external}));
  const etcd::Client donor = TRY(choose_member(context.pool, members, /*wants_leader=*/false));
  const etcd::Status status = TRY(donor.status());
  // Its lineage would be another epoch's.
  if (!source.cluster.empty() && status.cluster_id != lineage.cluster_id)
    return fail(Code::NotReady, "waiting for it to serve");
  lineage.cluster_id = status.cluster_id;
  return LiveSource{donor.target(), std::move(lineage), status.revision};
}

Result<protocol::Location> locate_stored_source(const Context& context, const BackupOptions& options,
                                                const plan::Observed& standby, const api::StandbySource& source) {
  if (source.is_live() || source.json.empty()) return fail(Code::NotFound, "the cluster follows no store");
  auto location = TRY(locate_source(context, options, standby.namespace_name, source.stored));
  location.requester.cluster = plan::lineage_of(standby);
  return location;
}

}  // namespace etcdop::controller
