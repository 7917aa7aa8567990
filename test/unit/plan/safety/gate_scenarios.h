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
     [](GateRig& c) { c.guard(3).in_force = false; return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"the PDB has been edited",
     [](GateRig& c) { c.guard(3).in_our_form = false; return c.ask(Purpose::Restart); },
     "waiting for Kubernetes to observe"},
    {"the PDB allows no eviction",
     [](GateRig& c) { c.guard(3); return c.ask(Purpose::Restart); },
     "go ahead."},
    {"a removal needs it too",
     [](GateRig& c) { c.guard(2); return c.remove(2); },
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

    // Restarting a working member to load CAs
    {"all are healthy",
     [](GateRig& c) { return c.ask(Purpose::LoadTrust); },
     "go ahead."},
    {"it does not serve",
     [](GateRig& c) { c.isolate(0); return c.ask(Purpose::LoadTrust); },
     "waiting for db-a to answer"},
    {"another is being evicted",
     [](GateRig& c) { c.evict(2); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"another is out of touch",
     [](GateRig& c) { c.isolate(2); return c.ask(Purpose::LoadTrust); },
     "waiting for all other members"},
    {"another is locked out until this restart",
     [](GateRig& c) { c.isolate(2); c.show_other_certificates(2); c.pod(2).config.tls.peer_trust = {"other"}; return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},
    {"no etcd answers, for another reason",
     [](GateRig& c) { c.cut_off_from_etcd(); return c.ask(Purpose::LoadTrust); },
     "waiting for etcd to answer the operator"},
    {"the operator is locked out until this restart",
     [](GateRig& c) { c.distrust_operator(); return c.ask(Purpose::LoadTrust); },
     "go ahead."},
    {"and the last restart has not ended",
     [](GateRig& c) { c.distrust_operator(); c.pod(2).config.tls.start_id = "next"; return c.ask(Purpose::LoadTrust); },
     "waiting for the last restart"},
    {"and it has never learnt who votes",
     [](GateRig& c) { c.distrust_operator(); c.member(2).id = 0; return c.ask(Purpose::LoadTrust); },
     "go ahead, and announce an outage."},

    // Restarting a member that is down to load CAs
    {"the others have a quorum without it",
     [](GateRig& c) { c.isolate(0); return c.ask(Purpose::LoadTrustWhileDown); },
     "go ahead."},
    {"its container cannot start",
     [](GateRig& c) { c.silence(0); c.pod(0).problem = "no image"; return c.ask(Purpose::LoadTrustWhileDown); },
     "go ahead."},
    {"it is healthy",
     [](GateRig& c) { return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"it has only just started",
     [](GateRig& c) { c.isolate(0); c.launcher(0).steady = false; return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"it is silent, and there is no quorum",
     [](GateRig& c) { c.lose_quorum(); c.silence(0); return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"its client port is closed",
     [](GateRig& c) { c.lose_quorum(); c.launcher(0).answering = false; return c.ask(Purpose::LoadTrustWhileDown); },
     "go ahead, and announce an outage."},
    {"its launcher is locked out, and the one member that serves needs its vote",
     [](GateRig& c) { c.isolate(0); c.launcher(0).answering = false; c.lose_pod(2); return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"it has never run, and there is no quorum",
     [](GateRig& c) { c.lose_quorum(); c.observed.state->members[0].membership = Member::Planned{Member::Entry::Join}; return c.ask(Purpose::LoadTrustWhileDown); },
     "go ahead"},
    {"the members are between two leaders",
     [](GateRig& c) { c.lose_quorum(); c.lose_pod(2); return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"certificates keep them apart",
     [](GateRig& c) { c.lose_quorum(); c.show_other_certificates(1); return c.ask(Purpose::LoadTrustWhileDown); },
     "go ahead, and announce an outage."},
    {"but they had a leader a moment ago",
     [](GateRig& c) { c.lose_quorum(); c.show_other_certificates(1); c.pod(0).ready_changed = c.view().now; return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"but another member may yet come up",
     [](GateRig& c) { c.lose_quorum(); c.show_other_certificates(1); c.silence(2); return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},
    {"but new certificates are on their way to it",
     [](GateRig& c) { c.lose_quorum(); c.launcher(1).tls_in_use = "old"; return c.ask(Purpose::LoadTrustWhileDown); },
     "waiting for db-a to answer"},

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
