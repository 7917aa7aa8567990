#include "controller/observe/reach.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "api/backup.h"
#include "api/format.h"
#include "base/json.h"
#include "controller/observe/addresses.h"
#include "protocol/restore_channel.h"

namespace etcdop::controller {
namespace {

constexpr std::size_t kMostAddresses = 16;  // of one name

bool is_allowed(const Context& context, const std::string& address) {
  return std::ranges::any_of(context.tenant_ranges, std::bind_front(is_within, address));
}

// A Service without a selector leads wherever its owner says, and a pod that has ended no longer has its address.
Result<bool> belongs_to(const Context& context, const std::string& ns, const std::string& address) {
  bool found = false;
  RETURN_IF_ERROR(context.kube.list(kube::kServices, ns, {}, [&](const Json& service) {
    const Json& spec = at(service, {"spec"});
    found |= !at(spec, {"selector"}).empty() && std::ranges::contains(api::strings_at(spec, "clusterIPs"), address);
  }));
  if (found) return true;
  const kube::Selector at_address{.fields = "status.phase=Running,status.podIP=" + address};
  RETURN_IF_ERROR(context.kube.list(kube::kPods, ns, at_address, [&](const Json&) { found = true; }));
  return found;
}

}  // namespace

Result<std::vector<etcd::Target>> within_reach(const Context& context, const std::string& ns,
                                               const etcd::Target& target) {
  if (ns == context.own_namespace) return std::vector{target};
  const std::vector<std::string> addresses = addresses_of(target.address);
  if (addresses.empty()) return fail(Code::NotReady, target.address + " does not resolve");
  // An etcd that asks for a client certificate decides by itself whom it serves.
  const bool has_credentials = target.tls && !target.tls->certificate.empty();
  std::vector<etcd::Target> targets;
  for (const std::string& address : addresses | std::views::take(kMostAddresses)) {
    if (!is_allowed(context, address)) {
      if (is_local_address(address) || (!has_credentials && !TRY(belongs_to(context, ns, address)))) continue;
    }
    etcd::Target& pinned = targets.emplace_back(target);
    pinned.address = address;
    if (pinned.tls && address != target.address) pinned.tls->server_name = target.address;
  }
  if (!targets.empty()) return targets;
  return fail(Code::Invalid,
              std::format("{} is no pod or Service of namespace {}. An etcd elsewhere takes a client certificate in "
                          "spec.clientTLSSecret, or the operator's --tenant-ranges",
                          target.address, ns));
}

Result<> check_store_endpoint(const Context& context, const std::string& ns, const std::string& endpoint) {
  if (ns == context.own_namespace || endpoint.empty()) return {};
  std::string authority = endpoint.substr(endpoint.contains("://") ? endpoint.find("://") + 3 : 0);
  authority = authority.substr(0, authority.find('/'));
  const bool has_port = authority.contains(':') && !authority.ends_with(']');
  const auto parsed = api::parse_endpoint(has_port ? authority : authority + ":443", false);
  if (!parsed)
    return fail(Code::Invalid, "must be a host with an optional port, such as https://minio.example.com:9000");
  if (parsed->port >= api::kClientPort && parsed->port <= protocol::kRestorePort)
    return fail(Code::Invalid, "is on a port of etcd's members, which a tenant's store may not be");
  for (const std::string& address : addresses_of(parsed->host))
    if (is_local_address(address) && !is_allowed(context, address))
      return fail(Code::Invalid,
                  "is a loopback, link-local or metadata address, which only the operator's --tenant-ranges can allow");
  return {};
}

}  // namespace etcdop::controller
