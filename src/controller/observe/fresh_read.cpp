#include "controller/observe/fresh_read.h"

#include <future>

#include "base/json.h"
#include "controller/runtime/controller.h"
#include "plan/model/names.h"

namespace etcdop::controller {
namespace {

Result<std::optional<Json>> get_if_present(const kube::Client& kube, kube::Resource resource, const std::string& ns,
                                           const std::string& name) {
  auto object = kube.get(resource, ns, name);
  if (object) return std::optional<Json>(std::in_place, std::move(*object));
  if (object.error().code == Code::NotFound) return std::optional<Json>();
  return fail(object.error());
}

template <typename Object>
Result<std::vector<Object>> list_ours(const kube::Client& kube, kube::Resource resource, const plan::Observed& cluster,
                                      Owned<Object> (*read)(const Json&)) {
  std::vector<Object> objects;
  RETURN_IF_ERROR(kube.list(resource, cluster.namespace_name, {plan::label_selector(cluster.name)},
                            [&](const Json& item) { objects.push_back(read(item).seen_by(cluster.uid)); }));
  return objects;
}

Result<std::vector<plan::Pdb>> list_pdbs(const kube::Client& kube, const plan::Observed& cluster) {
  std::vector<plan::Pdb> pdbs;
  RETURN_IF_ERROR(kube.list(kube::kPdbs, cluster.namespace_name, {},
                            [&](const Json& item) { add_if_relevant(read_pdb(item), cluster, pdbs); }));
  return pdbs;
}

Result<std::vector<plan::NetworkPolicy>> list_network_policies(const kube::Client& kube,
                                                               const plan::Observed& cluster) {
  std::vector<plan::NetworkPolicy> policies;
  RETURN_IF_ERROR(kube.list(kube::kNetworkPolicies, cluster.namespace_name, {},
                            [&](const Json& item) { add_if_relevant(read_network_policy(item), cluster, policies); }));
  return policies;
}

// By name, since a Service that belongs to something else has none of our labels.
Result<> read_named_objects(const kube::Client& kube, plan::Observed& cluster) {
  for (const std::string& name : {cluster.name, plan::client_service_name(cluster.name)}) {
    const auto service = TRY(get_if_present(kube, kube::kServices, cluster.namespace_name, name));
    if (service) cluster.services.push_back(read_service(*service).seen_by(cluster.uid));
  }
  const auto preflight =
      TRY(get_if_present(kube, kube::kPods, cluster.namespace_name, plan::preflight_pod_name(cluster.name)));
  if (preflight && read_pod(*preflight).seen_by(cluster.uid).owner == plan::Owner::Us)
    cluster.preflight = read_preflight(*preflight);
  return {};
}

}  // namespace

Result<ClusterObject> read_afresh(const kube::Client& kube, const Key& key) {
  return kube.get(kClusters, key.ns, key.name).and_then([&](const Json& object) { return read_around(kube, object); });
}

// The API server may hold a list for 100 ms while its cache catches up, so the lists run side by side. Yet PDBs must
// be known before pods: an evicted pod leaves `disruptedPods` only once it shows as terminating, so none slips between.
// Hence the cluster's own PDB is got first, which is quick, and the pods are listed again if that was not the whole.
Result<ClusterObject> read_around(const kube::Client& kube, const Json& object) {
  ClusterObject cluster = read_cluster(object);
  plan::Observed& observed = cluster.observed;
  observed.fresh = true;

  auto listing_pvcs = std::async(std::launch::async, [&] { return list_ours(kube, kube::kPvcs, observed, read_pvc); });
  auto listing_policies = std::async(std::launch::async, [&] { return list_network_policies(kube, observed); });
  std::vector<plan::Pdb> known_first;
  if (const auto own = kube.get(kube::kPdbs, observed.namespace_name, observed.name))
    add_if_relevant(read_pdb(*own), observed, known_first);
  const auto list_pods = [&] { return list_ours(kube, kube::kPods, observed, read_pod); };
  auto listing_pods = std::async(std::launch::async, list_pods);
  auto listing_pdbs = std::async(std::launch::async, [&] { return list_pdbs(kube, observed); });
  RETURN_IF_ERROR(read_named_objects(kube, observed));

  auto pdbs = listing_pdbs.get();
  observed.may_use_pdbs = !failed_with(pdbs, Code::Forbidden);
  if (observed.may_use_pdbs) RETURN_IF_ERROR(pdbs);
  auto pods = listing_pods.get();
  if (pdbs && *pdbs != known_first) pods = list_pods();
  RETURN_IF_ERROR(pods);
  auto pvcs = TRY(listing_pvcs.get());
  // Healing must not depend on these, so whatever keeps them from being read only leaves them as they are.
  auto policies = listing_policies.get();
  observed.may_use_network_policies = policies.has_value();
  if (policies) observed.network_policies = std::move(*policies);

  if (pdbs) observed.pdbs = std::move(*pdbs);
  observed.pods = std::move(*pods);
  observed.pvcs = std::move(pvcs);
  return cluster;
}

}  // namespace etcdop::controller
