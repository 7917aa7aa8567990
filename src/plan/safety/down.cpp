#include "plan/safety/down.h"

#include <ranges>

#include "plan/model/trust.h"

namespace etcdop::plan {
namespace {

// A start token that is only in the state may have to wait for a quorum.
bool is_told_to_start(const MemberView& member) {
  return member.has_start_token() && member.pod->config.start_token &&
         member.pod->config.start_token->nonce == member.nonce();
}

bool is_starting(const MemberView& member) {
  return is_told_to_start(member) || (member.runs_etcd() && !member.steady() && !member.serving());
}

bool is_up(const MemberView& member) {
  return !member.lost() && member.runs_etcd() && !is_starting(member) && !member.restart_pending &&
         !member.being_evicted && (!member.terminating() || member.pod->config.hold);
}

bool is_awaited(const MemberView& member) {
  // A new member gets its pod, and its start token, only once the others trust it.
  if (member.is(Process::Empty)) return is_told_to_start(member);
  if (!member.may_have_run()) return member.may_vote() && member.pod != nullptr;
  return !is_up(member) && !member.lost() && !member.gone();
}

bool accepts(const std::vector<std::string>& trust, const Credential& credential) {
  return std::ranges::all_of(credential.needs, [&](const std::string& ca) { return std::ranges::contains(trust, ca); });
}

// Its launcher has only the operator's certificate that the pod mounts. The operator has those of every Secret.
bool shuts_operator_out(const View& view, const MemberView& member) {
  auto usable =
      view.observed.credentials | std::views::filter([&](const Credential& credential) {
        return credential.role == TlsRole::Operator && credential.problem.empty() &&
               (member.launcher_status()->answering || credential.secret == member.pod->secrets.operator_secret);
      });
  return !member.pod->etcd && !usable.empty() &&
         std::ranges::none_of(usable, std::bind_front(accepts, member.pod->config.tls.client_trust));
}

bool runs_unapproved(const MemberView& member) {
  return member.launcher_status()->tls_in_use != member.pod->config.tls.approved;
}

// The other's pod was made, or has to be, after its Secret has moved to a CA that `member` lacks.
bool shuts_peer_out(const View& view, const MemberView& member, const MemberView& other) {
  const bool are_apart = is_up(other) && !(other.serving() && member.serving()) &&
                         (other.launcher_status()->tls_in_use != member.launcher_status()->tls_in_use ||
                          (!other.serving() && member.serving() && runs_unapproved(other)));
  return (are_apart || other.may_vote_before_start) &&
         std::ranges::any_of(view.observed.credentials, [&](const Credential& credential) {
           return credential.role == TlsRole::Peer && credential.secret == other.secrets().peer_secret &&
                  !accepts(member.pod->config.tls.peer_trust, credential);
         });
}

bool has_other_certificates(const MemberView& other, const MemberView& member) {
  return is_up(other) &&
         (shown_by(*other.launcher_status()) != shown_by(*member.launcher_status()) || runs_unapproved(other));
}

}  // namespace

bool is_down(const View& view, const MemberView& member) {
  if (member.healthy || member.has_start_token() || (member.pod != nullptr && (member.pod->ready || member.pod->etcd)))
    return false;
  if (member.pod == nullptr) return !view.quorum || (member.missing_since && view.now - *member.missing_since >= 10s);
  if (member.is(Process::Unknown)) return false;
  return !member.runs_etcd() || (view.quorum && member.steady());
}

bool gives_no_service(const View& view, const MemberView& member) {
  if (member.healthy || member.serving() || is_starting(member)) return false;
  // Silence proves nothing, unless its container cannot be running or the others do without it.
  if (!member.answers())
    return !member.pod->ready && (view.quorum || member.pod->node.empty() || !member.is(Process::Unknown));
  if (!member.runs_etcd() || view.quorum) return true;
  // One that answers may be the survivor of a lost quorum, which gives no snapshot once restarted. And on certificates
  // that were never approved its launcher may be locked out, while its peers are not.
  return !member.launcher_status()->answering && !runs_unapproved(member) && !view.any(&MemberView::serving);
}

bool is_kept_unwell_by_certificates(const View& view, const MemberView& member) {
  if (!is_up(member) || view.any(is_awaited)) return false;
  const int able = view.count([](const MemberView& other) {
    return is_up(other) ? other.may_vote() || other.may_vote_before_start
                        : other.may_vote_before_start && !other.gone();
  });
  // The members that are gone can be removed first.
  if (able < view.voters && view.quorum) return false;
  // One that has just come back into touch is behind, and will catch up with no restart.
  if (view.any([&](const MemberView& other) { return is_up(other) && awaits_mounted_certificates(view, other); }))
    return false;
  const bool shuts_out = shuts_operator_out(view, member) ||
                         view.any([&](const MemberView& other) { return shuts_peer_out(view, member, other); });
  if (view.any(&MemberView::serving)) return shuts_out;
  // A revived state only guesses who votes. By its own list this member may have a quorum, but it cannot be asked.
  const int listed = static_cast<int>(member.launcher_status()->voters.size());
  if (member.id == 0 && view.formed() && able >= quorum_of(listed) && shuts_operator_out(view, member)) return true;
  // Too few are left for a quorum, or they may be merely between two leaders.
  if (able < quorum_of(std::max(view.voters, listed)) ||
      view.any([](const MemberView& other) { return is_up(other) && !other.has_tried_to_elect; }))
    return false;
  return shuts_out || view.any([&](const MemberView& other) { return has_other_certificates(other, member); });
}

}  // namespace etcdop::plan
