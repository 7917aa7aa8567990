#pragma once

#include "plan/safety/gate.h"
#include "unit/plan/rig.h"

// What the safety gate permits. The mutation test plays these too, without each of its checks in turn.
namespace etcdop::plan {

// Three healthy members with peer TLS. Each question is about db-a, which leads.
struct GateRig : Rig {
  GateRig() { start(3); }

  void start(int size, Volumes volumes = Volumes::EmptyDir) {
    run({5, 37}, size, volumes);
    observed.credentials = {{.role = TlsRole::Peer, .secret = "peer"}};
    observed.credentials[0].hash = "new";
    for (Pod& one : observed.pods) {
      one.secrets.peer_secret = "peer";
      one.config.tls.approved = one.launcher_status->tls_in_use = "new";
      one.config.tls.peer_trust = one.config.tls.client_trust = {"ca"};
    }
  }
  void cut_off_from_etcd() {
    for (Pod& one : observed.pods) one.etcd.reset();
  }
  void distrust_operator() {
    cut_off_from_etcd();
    observed.credentials.push_back({.role = TlsRole::Operator});
    observed.credentials.back().needs = {"another ca"};
  }
  void show_other_certificates(std::size_t place) {
    pod(place).config.tls.approved = launcher(place).tls_in_use = "other";
  }
  // It has come back on a CA that the others lack.
  void lock_out(std::size_t place) {
    isolate(place);
    show_other_certificates(place);
    observed.credentials[0].needs = {"another ca"};
  }
  void keep_apart() {
    lose_quorum();
    show_other_certificates(1);
    for (Member& one : observed.state->members) one.isolated_since = now - 1min;
  }
  void break_sidecar(std::size_t place) {
    pod(place).ready = false;
    pod(place).problem = pod(place).kept_unready_by = "side";
  }
  void hold(std::size_t place) { pod(place).terminating = pod(place).config.hold = true; }

  static Decision go_ahead() { return take({DeletePdb{}, "go ahead"}); }
  static std::string words(const Decision& decision) {
    if (decision.steps.empty()) return decision.waiting;
    return decision.steps[0].reason + (decision.steps[0].events.empty() ? "." : ", and announce an outage.");
  }
  static std::string words(const Verdict& verdict) {
    return words(with_permit(verdict, [](const Permit&) { return go_ahead(); }));
  }

  [[nodiscard]] std::string ask(Purpose purpose) const {
    const View seen = view();
    return words(may_disrupt(seen, seen.members[0], purpose));
  }
  [[nodiscard]] std::string remove(std::size_t place) const {
    const View seen = view();
    return words(remove_member(seen, seen.members[place], "asked"));
  }
  [[nodiscard]] std::string remove_orphan() const {
    return words(may_remove_orphan(view(), observed.pods[0].etcd->members.back()));
  }
  [[nodiscard]] std::string add_voter() const { return words(when_voter_can_be_added(view(), go_ahead())); }
  static std::string defragment(bool third_is_healthy, bool pdb_in_force) {
    return words(may_defragment({{"a", 1, true}, {"b", 2, true}, {"c", 3, third_is_healthy}}, 1, pdb_in_force));
  }
};

struct GateScenario {
  std::string_view name;
  std::string (*play)(GateRig& cluster);
  std::string_view verdict;  // its first words

  [[nodiscard]] std::string outcome() const {
    GateRig rig;
    return play(rig);
  }
};

// clang-format off
inline const std::vector<GateScenario> gate_scenarios{
    // Restarting a working member
    {"all are healthy",
     [](GateRig& c) { return c.ask(Purpose::Restart); },
     "go ahead."},
    {"another is down",
     [](GateRig& c) { c.silence(2); return c.ask(Purpose::Restart); },
     "waiting for all other members"},
    {"one of five is down",
     [](GateRig& c) { c.start(5); c.silence(4); return c.ask(Purpose::Restart); },
     "waiting for all other members"},
    {"another's sidecar is stuck, which leaves it its vote",
     [](GateRig& c) { c.break_sidecar(2); return c.ask(Purpose::Restart); },
     "go ahead."},
    {"and so is its own",
     [](GateRig& c) { c.break_sidecar(0); c.break_sidecar(2); return c.ask(Purpose::Restart); },
     "go ahead."},
    {"the sidecars of all others are, so clients have no other member",
     [](GateRig& c) { c.break_sidecar(1); c.break_sidecar(2); return c.ask(Purpose::Restart); },
     "go ahead, and announce an outage."},
    {"another is being evicted",
     [](GateRig& c) { c.evict(2); return c.ask(Purpose::Restart); },
     "waiting for all other members"},
    {"another is being deleted",
     [](GateRig& c) { c.pod(2).terminating = true; return c.ask(Purpose::Restart); },
     "waiting for all other members"},
    {"another has been told to restart",
     [](GateRig& c) { c.pod(2).command.image = "next"; return c.ask(Purpose::Restart); },
     "waiting for all other members"},
    {"another is not Ready yet",
     [](GateRig& c) { c.pod(2).ready = false; return c.ask(Purpose::Restart); },
     "waiting for all other members"},
    {"a cluster of two has none to spare",
     [](GateRig& c) { c.start(2); return c.ask(Purpose::Restart); },
     "go ahead, and announce an outage."},
    {"defragmenting counts as restarting",
     [](GateRig& c) { c.silence(2); return c.ask(Purpose::Defragment); },
     "waiting for all other members"},

    // The PDB handshake
    {"the PDB still allows an eviction",
     [](GateRig& c) { c.guard(2); return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"the tighter PDB is not in force yet",
     [](GateRig& c) { c.guard(4).in_force = false; return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"the PDB has been edited",
     [](GateRig& c) { c.guard(4).in_our_form = false; return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"it could still let a pod go that has just stopped being Ready",
     [](GateRig& c) { c.guard(3); return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"its status still counts a member that has left",
     [](GateRig& c) { c.guard(4).allowed = 1; return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"the PDB allows no eviction",
     [](GateRig& c) { c.guard(4); return c.ask(Purpose::Restart); },
     "go ahead."},
    {"a removal needs it too",
     [](GateRig& c) { c.guard(2); return c.remove(2); },
     "waiting for Kubernetes to observe"},
    {"so does the restart of a member that could become Ready first",
     [](GateRig& c) { c.isolate(0); c.guard(2); return c.ask(Purpose::RestartWhileIdle); },
     "waiting for Kubernetes to observe"},
    {"so does hibernation",
     [](GateRig& c) { c.start(3, Rig::Volumes::Pvcs); c.guard(2); c.observed.spec.hibernate = true; return c.ask(Purpose::Hibernate); },
     "waiting for Kubernetes to observe"},
    {"so does a new voter",
     [](GateRig& c) { c.guard(2); return c.add_voter(); },
     "waiting for Kubernetes to observe"},

    // Removing
    {"a follower of a healthy cluster",
     [](GateRig& c) { return c.remove(2); },
     "removing member db-c"},
    {"the leader hands over first",
     [](GateRig& c) { return c.remove(0); },
     "moving leadership to db-b"},
    {"the rest would make no quorum",
     [](GateRig& c) { c.silence(1); return c.remove(2); },
     "waiting for the other members to make a quorum"},
    {"a member that is about to stop does not count",
     [](GateRig& c) { c.hold(1); return c.remove(2); },
     "waiting for the other members to make a quorum"},
    {"unless the one that leaves is about to stop too",
     [](GateRig& c) { c.hold(1); c.hold(2); return c.remove(2); },
     "removing member db-c"},
    {"a learner costs no vote",
     [](GateRig& c) { c.list(9, "db-x", true); c.guard(2); return c.remove_orphan(); },
     "go ahead."},
    {"an unknown voter may be running",
     [](GateRig& c) { c.list(9, "db-x", false); c.silence(1); c.silence(2); return c.remove_orphan(); },
     "waiting for the other members"},
    {"a member whose volume is empty",
     [](GateRig& c) { c.stop_etcd(0, Rig::State::Empty); return c.ask(Purpose::RemoveLost); },
     "go ahead."},
    {"silence is no evidence of loss",
     [](GateRig& c) { c.silence(0); return c.ask(Purpose::RemoveLost); },
     "waiting for evidence"},

    // Adding a voter
    {"all are healthy",
     [](GateRig& c) { return c.add_voter(); },
     "go ahead."},
    {"the larger quorum is out of reach",
     [](GateRig& c) { c.silence(2); return c.add_voter(); },
     "waiting for enough healthy members"},

    // Restarting a member that is down
    {"its etcd keeps exiting",
     [](GateRig& c) { c.stop_etcd(0); return c.ask(Purpose::RestartWhileDown); },
     "go ahead."},
    {"it has no pod, and there is no quorum",
     [](GateRig& c) { c.lose_quorum(); c.lose_pod(0); return c.ask(Purpose::RestartWhileDown); },
     "go ahead."},
    {"its pod has only just gone",
     [](GateRig& c) { c.lose_pod(0); return c.ask(Purpose::RestartWhileDown); },
     "waiting for db-a to be healthy"},
    {"it is healthy",
     [](GateRig& c) { return c.ask(Purpose::RestartWhileDown); },
     "waiting for db-a to be healthy"},
    {"it is merely silent",
     [](GateRig& c) { c.silence(0); return c.ask(Purpose::RestartWhileDown); },
     "waiting for db-a to be healthy"},
    {"it runs, and may be needed for the next quorum",
     [](GateRig& c) { c.lose_quorum(); c.cut_off_from_etcd(); return c.ask(Purpose::RestartWhileDown); },
     "waiting for db-a to be healthy"},

    // Restarting a member that may vote, to load CAs
    {"all are healthy",
     [](GateRig& c) { return c.ask(Purpose::LoadTrust); },
     "go ahead."},
    {"another is being evicted",
     [](GateRig& c) { c.evict(2); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"another is out of touch",
     [](GateRig& c) { c.isolate(2); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"another is locked out until this restart",
     [](GateRig& c) { c.lock_out(2); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"it is itself kept out, for want of the CA that another has come back on",
     [](GateRig& c) { c.lock_out(0); c.isolate(1); c.show_other_certificates(1); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"it lets nobody in, and a state that was revived only guesses that too few are left",
     [](GateRig& c) { c.isolate(0); c.lose_pod(1); c.lose_pod(2); c.distrust_operator(); c.member(0).id = 0; return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"another is stuck on certificates that were never approved, and gets no others until this restart",
     [](GateRig& c) { c.isolate(2); c.pod(2).config.tls.approved = "old"; c.observed.credentials[0].needs = {"another ca"}; return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"but a third is gone, and can be removed first",
     [](GateRig& c) { c.start(5); c.lock_out(2); c.lose_pod(4); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"no etcd answers, for another reason",
     [](GateRig& c) { c.cut_off_from_etcd(); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"the operator is locked out until this restart",
     [](GateRig& c) { c.distrust_operator(); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"and a voter is gone for good",
     [](GateRig& c) { c.distrust_operator(); c.lose_pod(2); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"but one that is silent may return",
     [](GateRig& c) { c.distrust_operator(); c.silence(2); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"but the last restart has not ended",
     [](GateRig& c) { c.distrust_operator(); c.pod(2).config.tls.start_id = "next"; return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"a learner is not waited for before it has run",
     [](GateRig& c) { c.make_last_a_joiner(); c.distrust_operator(); c.silence(2); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"nor while its start token cannot be sent",
     [](GateRig& c) { c.make_last_a_joiner(); c.member(2).authorize("nonce"); c.distrust_operator(); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"certificates keep the members apart",
     [](GateRig& c) { c.keep_apart(); return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"but they had a leader a moment ago",
     [](GateRig& c) { c.keep_apart(); c.member(1).isolated_since = c.now; return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"but too few are left for a quorum",
     [](GateRig& c) { c.keep_apart(); c.launcher(0).tls_in_use = "third"; c.pod(0).config.tls.approved = ""; c.lose_pod(1); c.lose_pod(2); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"but new certificates are on their way",
     [](GateRig& c) { c.keep_apart(); c.launcher(2).tls_in_use = "old"; return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},

    // Restarting a member that serves nothing
    {"the others have a quorum without it",
     [](GateRig& c) { c.isolate(0); return c.ask(Purpose::RestartWhileIdle); },
     "go ahead."},
    {"its container cannot start",
     [](GateRig& c) { c.silence(0); c.pod(0).problem = "no image"; return c.ask(Purpose::RestartWhileIdle); },
     "go ahead."},
    {"it is healthy",
     [](GateRig& c) { return c.ask(Purpose::RestartWhileIdle); },
     "waiting for db-a to answer"},
    {"it has only just started",
     [](GateRig& c) { c.isolate(0); c.launcher(0).steady = false; return c.ask(Purpose::RestartWhileIdle); },
     "waiting for db-a to answer"},
    {"it is new, and its start token cannot be sent",
     [](GateRig& c) { c.make_last_a_joiner(); c.member(2).authorize("nonce"); const View seen = c.view();
                      return GateRig::words(may_disrupt(seen, seen.members[2], Purpose::RestartWhileIdle)); },
     "go ahead."},
    {"it is silent, and there is no quorum",
     [](GateRig& c) { c.lose_quorum(); c.silence(0); return c.ask(Purpose::RestartWhileIdle); },
     "waiting for db-a to answer"},
    {"it is a survivor that can give a snapshot",
     [](GateRig& c) { c.lose_quorum(); return c.ask(Purpose::RestartWhileIdle); },
     "waiting for db-a to answer"},
    {"its client port is closed",
     [](GateRig& c) { c.lose_quorum(); c.launcher(0).answering = false; return c.ask(Purpose::RestartWhileIdle); },
     "go ahead."},
    {"or its launcher is locked out",
     [](GateRig& c) { c.lose_quorum(); c.launcher(0).answering = false; c.launcher(0).tls_in_use = "unapproved"; return c.ask(Purpose::RestartWhileIdle); },
     "waiting for db-a to answer"},
    {"or the one member that serves may need its vote",
     [](GateRig& c) { c.isolate(0); c.launcher(0).answering = false; c.lose_pod(2); return c.ask(Purpose::RestartWhileIdle); },
     "waiting for db-a to answer"},

    // Making way for a voter that has no node
    {"it has long had no leader",
     [](GateRig& c) { c.keep_apart(); return c.ask(Purpose::MakeWay); },
     "go ahead."},
    {"an election may be under way",
     [](GateRig& c) { c.lose_quorum(); return c.ask(Purpose::MakeWay); },
     "waiting for db-a to find a leader"},

    // Deleting a pod
    {"it has ended",
     [](GateRig& c) { c.silence(0); c.pod(0).finished = true; return c.ask(Purpose::ReplacePod); },
     "go ahead."},
    {"its member may be running",
     [](GateRig& c) { c.silence(0); return c.ask(Purpose::ReplacePod); },
     "waiting for pod db-a to end"},
    {"the cluster hibernates",
     [](GateRig& c) { c.start(3, Rig::Volumes::Pvcs); c.observed.spec.hibernate = true; return c.ask(Purpose::Hibernate); },
     "go ahead."},
    {"nobody has asked for that",
     [](GateRig& c) { c.start(3, Rig::Volumes::Pvcs); return c.ask(Purpose::Hibernate); },
     "waiting for db-a to stop"},
    {"its PVC would go with it",
     [](GateRig& c) { c.start(3, Rig::Volumes::Pvcs); c.lose_quorum(); c.observed.spec.hibernate = c.observed.pvcs[0].terminating = true; return c.ask(Purpose::Hibernate); },
     "waiting for db-a to stop"},

    // Defragmenting a member of an ExternalEtcd
    {"all are healthy",
     [](GateRig&) { return GateRig::defragment(true, true); },
     "go ahead."},
    {"one is not",
     [](GateRig&) { return GateRig::defragment(false, true); },
     "waiting for all members"},
    {"its guards could still be evicted",
     [](GateRig&) { return GateRig::defragment(true, false); },
     "waiting for Kubernetes to observe"},
};
// clang-format on

}  // namespace etcdop::plan
