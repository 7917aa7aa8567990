#include "plan/safety/down.h"

#include "plan/model/trust.h"

namespace etcdop::plan {
namespace {

bool is_up_and_whole(const MemberView& member) {
  return member.may_vote() && !member.lost() && member.runs_etcd() && member.steady() && !member.restart_pending;
}

// A majority is up and whole, no other member is to be waited for, and still there is no quorum.
bool certificates_keep_apart(const View& view, const MemberView& member) {
  const int up = view.count(is_up_and_whole);
  // A new member gets its pod only once the others trust it.
  const int absent = view.count([](const MemberView& other) {
    return other.may_vote() && (other.lost() || other.gone() || (!other.may_have_run() && other.pod == nullptr));
  });
  if (up < quorum_of(view.voters) || up + absent < view.voters) return false;
  // One that has just come back into touch is behind, and will catch up with no restart.
  if (view.any(
          [&](const MemberView& other) { return is_up_and_whole(other) && awaits_mounted_certificates(view, other); }))
    return false;
  // They may be merely between two leaders. So they are if they run on the same, approved certificates.
  if (member.pod->ready || view.now - member.pod->ready_changed < kTimeToElect) return false;
  const protocol::LauncherStatus& own = *member.launcher_status();
  return view.any([&](const MemberView& other) {
    if (!is_up_and_whole(other)) return false;
    const protocol::LauncherStatus& status = *other.launcher_status();
    return status.tls_in_use != own.tls_in_use || started_with(status) != started_with(own) ||
           status.tls_in_use != other.pod->config.tls.approved;
  });
}

}  // namespace

bool is_starting(const MemberView& member) {
  return member.has_start_token() || (member.runs_etcd() && !member.steady());
}

bool is_down(const View& view, const MemberView& member) {
  if (member.healthy || member.has_start_token() || (member.pod != nullptr && (member.pod->ready || member.pod->etcd)))
    return false;
  if (member.pod == nullptr) return !view.quorum || (member.missing_since && view.now - *member.missing_since >= 10s);
  if (member.is(Process::Unknown)) return false;
  return !member.runs_etcd() || (view.quorum && member.steady());
}

bool gives_no_service(const View& view, const MemberView& member) {
  if (member.healthy || member.serving()) return false;
  // Silence proves nothing, unless its container cannot be running or the others do without it.
  if (!member.answers())
    return !member.pod->ready && (view.quorum || member.pod->node.empty() || !member.is(Process::Unknown));
  if (is_starting(member)) return false;
  if (!member.may_have_run()) return true;
  // Its launcher may be locked out while its peers are not. Those that serve must not be doing so thanks to its vote.
  const int serving = view.count([](const MemberView& other) {
    return other.may_vote() && (other.healthy || other.serving()) && (!other.terminating() || other.held());
  });
  if (serving > 0 && view.voters > 2) return serving >= quorum_of(view.voters);
  // One that answers may be the survivor of a lost quorum, which gives no snapshot once restarted.
  return !member.launcher_status()->answering || view.quorum || certificates_keep_apart(view, member);
}

}  // namespace etcdop::plan
