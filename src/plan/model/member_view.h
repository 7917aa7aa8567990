#pragma once

#include "plan/model/observed.h"

namespace etcdop::plan {

// What runs for a member, by the word of Kubernetes and its launcher.
enum class Process {
  NoPod,
  Unschedulable,
  CannotStart,  // Kubernetes says why its container does not run
  Unknown,      // its launcher is silent, as it also is when the operator is the one that is cut off
  // From here on its launcher answers.
  Empty,     // it waits on an empty volume
  Crashing,  // etcd keeps exiting
  Blocked,   // it does not start etcd on this volume, which is damaged, foreign or in use
  // From here on etcd runs.
  Isolated,  // but is starting, has no leader, or is a learner
  Serving,   // as a voter with a leader
};

// Only positive evidence counts. A member that merely does not answer may be whole.
enum class Data {
  None,  // it has yet to start
  Intact,
  Unreachable,  // Kubernetes has reported it out of reach for longer than `recovery.afterSeconds`
  Lost,
};

// What it takes to bring a member to the target.
enum class Change {
  None,
  Image,        // patched in place
  Pod,          // a new pod on the same PVC
  Replacement,  // a new member, since this one's volume or address cannot stay
};

// A recorded member, classified once for all rules.
struct MemberView : Member {
  const Template* built_from = nullptr;
  const Pod* pod = nullptr;
  const Pvc* pvc = nullptr;
  const EtcdMember* listed = nullptr;  // in etcd's membership

  Process process = Process::NoPod;
  Data data = Data::None;
  std::string loss;  // the evidence for Data::Lost
  Change change = Change::None;
  bool healthy = false;  // a voter, through which a read just reached the quorum
  bool leader = false;
  bool named_as_voter = false;  // by a launcher, which can tell without a quorum
  bool copied = false;          // from another namespace, so its launcher never starts etcd
  // Without this its etcd ends with its process, so it can take no other image, CA or launcher config.
  bool restarts_in_place = true;

  bool being_evicted = false;
  bool restart_pending = false;     // it has been told to restart, and may do so at any moment
  bool must_move = false;           // its pod or PVC is on its way out, whatever the spec says
  bool defragmenting = false;       // so it does not answer, and is not to be taken for dead
  bool kept_unready = false;        // it would be dependable, but a sidecar is stuck, so no Service sends it clients
  bool has_tried_to_elect = false;  // it has been isolated for longer than an election takes
  bool crowded_out = false;         // another pod's leaving might let the scheduler place its pod
  bool lacks_room = false;          // it is new, and has been crowded out for a while or is over a quota
  // Before 3.4 a member votes from the moment it is added, so there may be no quorum until it runs.
  bool may_vote_before_start = false;

  [[nodiscard]] bool is(Process one) const { return process == one; }
  [[nodiscard]] bool answers() const { return process >= Process::Empty; }
  [[nodiscard]] bool runs_etcd() const { return process >= Process::Isolated; }
  [[nodiscard]] bool serving() const { return is(Process::Serving); }
  [[nodiscard]] bool fails_to_run() const { return is(Process::Crashing) || is(Process::CannotStart); }
  [[nodiscard]] bool was_removed() const { return pod != nullptr && pod->was_removed(); }
  // Its etcd has been running for some seconds.
  [[nodiscard]] bool steady() const { return answers() && pod->launcher_status->steady; }
  // During a promotion: its etcd runs on promoted data.
  [[nodiscard]] bool promoted() const { return runs_etcd() && !pod->launcher_status->standby; }
  [[nodiscard]] bool lost() const { return data == Data::Lost; }
  // One that has handed its start token back can be given another.
  [[nodiscard]] bool gone() const { return data >= Data::Unreachable && !handed_token_back(); }
  [[nodiscard]] bool survivor() const { return data == Data::Intact; }

  [[nodiscard]] bool durable() const { return built_from->pod.pvc.has_value(); }
  [[nodiscard]] const api::StaticTls& secrets() const {
    return pod != nullptr ? pod->secrets : built_from->tls.secrets;
  }
  // Its data lasts only as long as the pod that it has.
  [[nodiscard]] bool tied_to_pod() const { return !durable() || must_move; }
  [[nodiscard]] bool voter() const { return listed != nullptr && !listed->learner; }
  // Without a quorum the membership may be missing or behind, so the state counts too, unless it was only revived.
  [[nodiscard]] bool may_vote() const {
    return voter() || named_as_voter || (!joining() && (id != 0 || listed == nullptr));
  }
  [[nodiscard]] bool terminating() const { return pod != nullptr && pod->terminating; }
  // Its pod has been deleted, but serves on until its data has been moved.
  [[nodiscard]] bool held() const { return healthy && pod->terminating && pod->config.hold && !restart_pending; }
  // Its launcher has it among the voters. That is known only while it does not serve.
  [[nodiscard]] bool knows_voter(const std::string& other) const {
    return answers() && std::ranges::contains(launcher_status()->voters, other);
  }
  // Healthy, and nothing is known that would change that.
  [[nodiscard]] bool dependable() const;
  // A stuck sidecar keeps clients from a member, but not its vote from the quorum.
  [[nodiscard]] bool votes_dependably() const { return dependable() || kept_unready; }
  [[nodiscard]] const protocol::LauncherStatus* launcher_status() const {
    return answers() ? &*pod->launcher_status : nullptr;
  }

  // Its launcher is up on an empty volume, and asks for a start token.
  [[nodiscard]] bool awaits_start_token() const;
  // It has been given that token, and may start at any moment.
  [[nodiscard]] bool has_start_token() const { return awaits_start_token() && nonce() == launcher_status()->nonce; }
  // Its etcd exited under that token before it could take part in anything.
  [[nodiscard]] bool handed_token_back() const;
  // It has never run, and its pod must be made again before it does.
  [[nodiscard]] bool needs_other_pod() const;

  // Why its etcd does not run, if that is known.
  [[nodiscard]] std::string problem() const;
  // Why it is not healthy, for a person.
  [[nodiscard]] std::string trouble() const;
};

}  // namespace etcdop::plan
