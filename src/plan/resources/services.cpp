#include "api/names.h"
#include "plan/model/names.h"
#include "plan/model/protection.h"
#include "plan/resources/resources.h"

namespace etcdop::plan {
namespace {

std::vector<ServiceShape> wanted_services(const View& view) {
  const std::string& cluster = view.observed.name;
  api::StringMap selector = cluster_labels(cluster);
  // The first epoch has no earlier members to keep out, and keeps the legacy operator's selector.
  if (view.state->epoch > 1) selector[api::kEpochLabel] = std::to_string(view.state->epoch);
  api::StringMap for_clients = selector;
  if (view.standby() != nullptr || !reason_to_keep_clients_out(view).empty()) for_clients[api::kEpochLabel] = "none";
  return {{.name = cluster,
           .headless = true,
           .publishes_unready = true,
           .ports = {api::kClientPort, api::kPeerPort},
           .selector = selector,
           .labels = cluster_labels(cluster)},
          {.name = client_service_name(cluster),
           .type = client_service_type(view),
           .ports = {api::kClientPort},
           .selector = for_clients,
           .labels = cluster_labels(cluster),
           .annotations = view.spec.service_annotations}};
}

const Service* existing(const View& view, const std::string& name) {
  const auto found =
      std::ranges::find(view.observed.services, name, [](const Service& service) { return service.shape.name; });
  return found == view.observed.services.end() ? nullptr : &*found;
}

bool is_usable(const View& view, const Service& service, const ServiceShape& wanted) {
  const auto selected = service.shape.selector.find(api::kClusterLabel);
  const bool selects_members = selected != service.shape.selector.end() && selected->second == view.observed.name;
  // A cluster IP cannot be taken away.
  if (wanted.headless && !service.shape.headless) return false;
  return service.owner == Owner::Us || (service.owner == Owner::Nobody && selects_members);
}

// Ports and labels that others have added are theirs.
bool is_current(const ServiceShape& have, const ServiceShape& wanted) {
  return have.type == wanted.type && have.publishes_unready == wanted.publishes_unready &&
         have.selector == wanted.selector && have.annotations == wanted.annotations &&
         std::ranges::includes(have.labels, wanted.labels) &&
         std::ranges::all_of(wanted.ports, [&](int port) { return std::ranges::contains(have.ports, port); });
}

}  // namespace

void sync_services(const View& view, std::vector<Step>& steps) {
  for (ServiceShape& wanted : wanted_services(view)) {
    const Service* service = existing(view, wanted.name);
    const bool exists = service != nullptr;
    if (exists && !is_usable(view, *service, wanted)) continue;
    if (exists && service->owner == Owner::Us && is_current(service->shape, wanted)) continue;
    std::string reason = (exists ? "updating Service " : "creating Service ") + wanted.name;
    steps.push_back({ApplyService{std::move(wanted), exists}, std::move(reason)});
  }
}

std::vector<std::string> service_clashes(const View& view) {
  std::vector<std::string> names;
  for (const ServiceShape& wanted : wanted_services(view)) {
    const Service* service = existing(view, wanted.name);
    if (service != nullptr && !is_usable(view, *service, wanted)) names.push_back(wanted.name);
  }
  return names;
}

}  // namespace etcdop::plan
