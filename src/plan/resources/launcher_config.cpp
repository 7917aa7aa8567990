#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/quota.h"
#include "plan/model/trust.h"
#include "plan/resources/resources.h"

namespace etcdop::plan {
namespace {

// CoreDNS, as kubeadm installs it, caches an answer for 30 s.
constexpr Duration kAddressLifetime = 45s;

std::string recorded_cluster(const View& view) {
  std::vector<std::string> entries;
  entries.reserve(view.members.size());
  for (const Member& member : view.members) entries.push_back(member.name + "=" + member.peer_url);
  return etcdop::join(entries, ",");
}

// etcd lets a member join only if it names all the others, also those that the state has lost.
std::string listed_cluster(const View& view, const MemberView& joiner) {
  std::vector<std::string> entries;
  if (view.membership != nullptr) {
    for (const EtcdMember& listed : view.membership->members)
      entries.push_back(name_of_peer(listed.peer_url) + "=" + listed.peer_url);
  } else if (const MemberView* witness = view.find([&](const auto& one) { return one.knows_voter(joiner.name); })) {
    for (const std::string& name : witness->launcher_status()->voters) {
      const MemberView* known = view.member(name);
      entries.push_back(name + "=" + (known != nullptr ? known->peer_url : peer_url_like(witness->peer_url, name)));
    }
  }
  return entries.empty() ? recorded_cluster(view) : etcdop::join(entries, ",");
}

std::string initial_cluster_for(const View& view) {
  return view.state->initial_cluster.empty() ? recorded_cluster(view) : view.state->initial_cluster;
}

std::optional<protocol::StartToken> start_token_for(const View& view, const MemberView& member) {
  using Kind = protocol::StartToken::Kind;
  if (member.pod == nullptr) return std::nullopt;
  // Until the launcher config names the cluster, a used start token is the pod's only sign that its member has run.
  if (member.nonce().empty())
    return member.active() && view.state->cluster_id == 0 ? member.pod->config.start_token : std::nullopt;
  // The PVC says first that its member may have run, or a lost state could lead to a second bootstrap.
  // One that is being deleted revives nothing, and its member moves off it once it runs.
  const Pvc* pvc = member.pvc;
  const bool noted =
      !member.durable() || (pvc != nullptr && (pvc->terminating || (pvc->metadata && pvc->metadata->may_have_run)));
  const bool joining = member.joining();
  if (!member.awaits_start_token() || member.launcher_status()->nonce != member.nonce() || !noted ||
      (joining && member.listed == nullptr && !member.may_vote_before_start)) {
    return member.pod->config.start_token;
  }
  if (joining) return protocol::StartToken{Kind::Join, member.nonce(), listed_cluster(view, member)};
  return protocol::StartToken{view.state->restore_snapshot ? Kind::Restore : Kind::Bootstrap, member.nonce(),
                              view.state->initial_cluster};
}

// The PVC says first that its data may have been promoted, or a lost state could have it follow again.
std::optional<protocol::StandbyConfig> standby_config_for(const View& view, const MemberView& member) {
  if (view.standby() == nullptr) return std::nullopt;
  const protocol::StandbyConfig config = view.standby()->config();
  const Pvc* pvc = member.pvc;
  const bool is_noted = pvc == nullptr || pvc->terminating || (pvc->metadata && pvc->metadata->standby == config);
  return config.promotion && !is_noted ? protocol::StandbyConfig{.stop = true} : config;
}

void update_addresses(const View& view, protocol::LauncherConfig& config) {
  api::StringMap addresses;
  for (const MemberView& peer : view.members)
    if (peer.pod != nullptr && !peer.pod->ip.empty() && !peer.pod->finished)
      addresses[host_of_peer(peer.peer_url)] = peer.pod->ip;
  if (std::ranges::includes(config.addresses, addresses)) return;
  config.addresses = std::move(addresses);
  config.addresses_until = view.now + kAddressLifetime;
}

}  // namespace

protocol::LauncherConfig launcher_config_for(const View& view, const MemberView& member) {
  protocol::LauncherConfig config = member.pod != nullptr ? member.pod->config : protocol::LauncherConfig{};
  config.start_token = start_token_for(view, member);
  config.cluster_id = view.state->cluster_id;
  config.inherited = member.inherited;
  config.standby = standby_config_for(view, member);
  const bool seeded = member.initial() || (member.active() && !member.nonce().empty());
  config.restore_snapshot = seeded ? view.state->restore_snapshot : std::nullopt;
  config.restore_members = config.restore_snapshot ? initial_cluster_for(view) : "";
  config.tls = tls_config_for(view, member);
  config.handover =
      view.state->incident && member.may_have_run() ? view.observed.recovery.handover : protocol::HandoverConfig{};
  // Nothing in such a pod reads its launcher config, which only records its cluster and its CAs.
  if (!member.restarts_in_place) return config;
  update_addresses(view, config);
  // Permission to restart is for one quota, and ends with that restart.
  const protocol::SpaceConfig space = fitted_space(view, member);
  if (space != config.space || (member.answers() && member.launcher_status()->quota == space.quota))
    config.restart_for_quota = false;
  config.space = space;
  // Unchanged while the pod is stopping, or its container is being replaced.
  if (member.pod == nullptr || (!member.pod->terminating && member.answers() && !member.restart_pending))
    config.hold = !member.durable() && (view.voters == 1 || view.spec.size == 1);
  return config;
}

}  // namespace etcdop::plan
