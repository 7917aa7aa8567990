#include "plan/tls/host_names.h"

#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

// `name` with every suffix under which it resolves.
void add_qualified(const View& view, const std::string& name, std::set<std::string>& names) {
  const std::string service = name + "." + view.observed.namespace_name + ".svc";
  names.insert({service, service + view.spec.pod.cluster_domain, service + "." + view.settings.cluster_domain});
  for (const MemberView& member : view.members) names.insert(service + member.built_from->pod.cluster_domain);
}

}  // namespace

std::set<std::string> member_names(const View& view) {
  std::set<std::string> names;
  add_qualified(view, "*." + view.observed.name, names);
  return names;
}

std::set<std::string> server_names(const View& view, const std::vector<std::string>& extra_names) {
  std::set<std::string> names = member_names(view);
  for (const std::string& service : {view.observed.name, client_service_name(view.observed.name)}) {
    names.insert({service, service + "." + view.observed.namespace_name});
    add_qualified(view, service, names);
  }
  names.insert_range(extra_names);
  for (const std::string& url : view.spec.advertise_client_urls) names.insert(api::host_of_url(url));
  return names;
}

}  // namespace etcdop::plan
