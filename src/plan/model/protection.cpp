#include "plan/model/protection.h"

#include "api/names.h"
#include "base/text.h"
#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

// Client TLS brings its own.
bool has_peer_tls(const api::ClusterSpec& spec) {
  return spec.tls.for_clients() || !spec.tls.given.peer_secret.empty();
}

// Only what a member has counts, so an edit that has not worked can be undone with no question.
std::vector<std::string> what_is_lowered(const Observed& observed, const ClusterState& state,
                                         const api::ClusterSpec& after) {
  const api::ClusterSpec& before = state.spec;
  const auto any_member = [&](auto has) {
    return std::ranges::any_of(state.members, [&](const Member& member) {
      return member.active() && has(state.templates.at(member.spec.template_id));
    });
  };
  std::vector<std::string> losses;
  if (before.pod.pvc && !after.pod.pvc && any_member([](const Template& from) { return from.pod.pvc.has_value(); }))
    losses.emplace_back("the data would leave its PVCs, which would be deleted");
  else if (!before.pod.in_memory && after.pod.in_memory &&
           any_member([](const Template& from) { return !from.pod.in_memory; }))
    losses.emplace_back("spec.pod.inMemory would move the data from disk to memory");
  if (before.tls.for_clients() && !after.tls.for_clients() &&
      any_member([](const Template& from) { return from.tls.client_https(); }))
    losses.emplace_back("spec.TLS would be turned off for clients");
  else if (has_peer_tls(before) && !has_peer_tls(after) &&
           any_member([](const Template& from) { return from.tls.peer_https; }))
    losses.emplace_back("spec.TLS would be turned off between members");
  if (!before.tls.without_client_certificates && after.tls.without_client_certificates &&
      any_member([](const Template& from) { return from.tls.client_https() && !from.tls.without_client_certificates; }))
    losses.emplace_back("spec.TLS.clientAuth would let in clients that have no certificate");
  if (!before.root_secret.empty() && after.root_secret.empty() && observed.auth.state != Auth::State::Off)
    losses.emplace_back("it has no spec.auth, so nothing would keep auth on");
  return losses;
}

const ServiceShape* client_service(const Observed& observed) {
  const auto found = std::ranges::find_if(observed.services, [&](const Service& service) {
    return service.shape.name == client_service_name(observed.name) && service.owner != Owner::Another;
  });
  return found == observed.services.end() ? nullptr : &found->shape;
}

// Then clients are connected, and cutting them off would be an outage.
bool already_admits_clients(const View& view) {
  const ServiceShape* service = client_service(view.observed);
  if (service == nullptr) return false;
  const auto epoch = service->selector.find(api::kEpochLabel);
  return (epoch == service->selector.end() ? "1" : epoch->second) == std::to_string(view.state->epoch);
}

}  // namespace

bool asks_for_protection(const api::ClusterSpec& spec) { return spec.tls.for_clients() || !spec.root_secret.empty(); }

std::string question_about_edit(const Observed& observed, const ClusterState& state, const api::ClusterSpec& asked) {
  const std::vector<std::string> losses = what_is_lowered(observed, state, asked);
  if (losses.empty() || std::ranges::none_of(state.members, &Member::active)) return "";
  // The members' names set this edit apart from a later one that says the same.
  std::string edit = observed.uid + state.spec.source + asked.source;
  for (const Member& member : state.members) edit += member.name;
  const std::string consent = "edit-" + to_hex(stable_hash(edit)).substr(0, 8);
  if (observed.approval == consent) return "";
  return "the spec lowers the cluster's protection: " + etcdop::join(losses, "; ") +
         ". Put that back, or to go ahead: " + approval_command(observed, consent);
}

bool exposes_unprotected(const Observed& observed, const ClusterState* state, const api::ClusterSpec& asked) {
  if (asked.service_type == "ClusterIP" || asks_for_protection(asked)) return false;
  const ServiceShape* service = client_service(observed);
  return (service == nullptr || service->type == "ClusterIP") &&
         (state == nullptr || state->spec.service_type == "ClusterIP");
}

bool is_protected(const View& view) {
  const auto lets_strangers_in = [](const MemberView& member) {
    return member.secrets().server_secret.empty() || member.built_from->tls.without_client_certificates;
  };
  return (!view.spec.root_secret.empty() && view.observed.auth.is_on()) ||
         (view.spec.tls.for_clients() && !view.any(lets_strangers_in));
}

std::string client_service_type(const View& view) {
  const ServiceShape* service = client_service(view.observed);
  const bool is_exposed = service != nullptr && service->type != "ClusterIP";
  return is_exposed || is_protected(view) || !asks_for_protection(view.spec) ? view.spec.service_type : "ClusterIP";
}

bool awaits_auth(const View& view) {
  return !view.spec.root_secret.empty() && !view.observed.auth.is_on() && !already_admits_clients(view);
}

std::string reason_to_keep_clients_out(const View& view) {
  if (view.state->comparison) return "clients are kept out until the PVCs are known to be as far as the backup";
  const std::string& problem = view.observed.auth.secret_problem;
  return awaits_auth(view) ? "clients are kept out until auth is on" + (problem.empty() ? "" : ": " + problem) : "";
}

}  // namespace etcdop::plan
