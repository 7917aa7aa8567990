// Histories with names. Unlike a seed, a script means the same whatever changes in the planner.

#include <gtest/gtest.h>

#include "base/text.h"
#include "sim/history.h"
#include "sim/kubernetes.h"
#include "sim/legacy.h"
#include "sim/mishaps.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

using Flaw = Wish::Flaw;

// A history that a script drives. Members go by their places in the cluster state.
struct Script : History {
  using History::History;

  [[nodiscard]] const plan::ClusterState& state() const { return *world.object->state; }
  Pod& pod(std::size_t place) { return *world.pod(state().members.at(place).name); }
  void edit(const std::function<void(Wish&)>& change) {
    change(wish);
    apply(world, wish);
  }
  void until(const std::function<bool()>& reached) { EXPECT_TRUE(run_until(reached)) << join(world.trace, "\n"); }
  void wait(Duration time) {
    run_until([] { return false; }, time);
  }
  // Leaves the spec as the members run it.
  void lay_out_legacy() { lay_out_legacy_cluster(world, wish, /*tidy=*/true); }
  // Before 3.4 a member votes from the moment it is added.
  void add_voter_that_has_not_run() {
    edit([](Wish& wish) { ++wish.size; });
    until([&] { return world.current_cluster()->voters() == wish.size; });
  }
  // Up to the moment at which its initial members may start.
  void begin_restore() {
    request_restore(world);
    until([&] { return state().epoch == 2 && !state().initial_cluster.empty(); });
  }
};

struct Scenario {
  std::string name;
  Wish wish;
  void (*play)(Script& script);
  int epoch;  // in the end: 1 means that no acknowledged write was given up
};

const Wish kOnPvcs{.version = {5, 37}, .storage_class = "standard", .automatic = true};
const Wish kSoleMember{.size = 1, .version = {3, 15}, .automatic = true, .has_backup = true};

// clang-format off
const std::vector<Scenario> scenarios{
    {"EveryPodIsDeletedByForce", kOnPvcs, [](Script& s) {
       s.create();
       for (Pod& pod : s.world.pods) remove_pod(s.world, pod, /*by_force=*/true);
     }, 1},
    {"TheClusterIsDeletedAndAppliedAgain", kOnPvcs, [](Script& s) {
       s.create();
       delete_cluster(s.world, /*leaving_orphans=*/false);
       s.wait(1min);
     }, 1},
    {"AVolumeIsWipedDuringARollout", kOnPvcs, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.version = {5, 38}; });
       s.until([&] { return std::ranges::any_of(s.world.pods, [](const Pod& pod) { return pod.command.version.patch == 38; }); });
       spoil_volume(s.world, s.pod(0), Spoil::Wipe);
     }, 1},
    {"ASecondDowngradeIsAskedForAsTheFirstEnds", {.version = {7, 5}}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.version = {6, 4}; });
       s.until([&] { return std::ranges::count(s.world.pods, api::Version{6, 4}, [](const Pod& pod) { return pod.command.version; }) == 2; });
       s.edit([](Wish& wish) { wish.version = {5, 37}; });
     }, 1},
    {"ADowngradeIsCalledOffForAnUpgrade", {.size = 1, .version = {6, 18}, .storage_class = "standard"}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.version = {5, 37}; });
       s.until([&] { return s.state().cluster_minor == 5; });
       s.edit([](Wish& wish) { wish.version = {7, 5}; ++wish.pod_edits; });
       s.world.pace = 30;
       s.until([&] { return s.state().cluster_minor == 7; });
       s.world.pace = 100;
     }, 1},
    {"AnUpgradeIsCalledOffAfterEtcdHasRaisedItsVersionUnseenAndKeepsExiting", {.size = 1, .version = {4, 45}, .storage_class = "standard"}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.version = {5, 37}; });
       s.until([&] { return s.world.current_cluster()->minor == 5; });
       delete_cluster(s.world, /*leaving_orphans=*/false);
       s.until([&] { return !s.world.object; });
       s.edit([](Wish& wish) { wish.flaw = Flaw::CrashingPod; });
       s.wait(1min);
       s.edit([](Wish& wish) { wish.version = {4, 45}; });
       s.wait(1min);
     }, 1},
    {"AMajorityIsUnpluggedForLessThanAfterSeconds", kOnPvcs, [](Script& s) {
       s.create();
       s.faults.unplug_majority();
       s.wait(4min);
     }, 1},
    {"TheFirstMemberWithABadImageIsUnpluggedAndAnotherLosesItsPod", kOnPvcs, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::MissingImage; });
       const auto has_it = [](const Pod& pod) { return pod.command.image.contains(kMissingImage); };
       s.until([&] { return std::ranges::any_of(s.world.pods, has_it); });
       set_node(s.world, std::ranges::find_if(s.world.pods, has_it)->node, Node::State::Unplugged);
       s.wait(2min);
       remove_pod(s.world, *std::ranges::find_if_not(s.world.pods, has_it), /*by_force=*/true);
       s.wait(1min);
     }, 1},
    {"AMajorityLosesItsVolumes", kOnPvcs, [](Script& s) {
       s.create();
       for (const std::size_t place : {0, 1}) spoil_volume(s.world, s.pod(place), Spoil::Wipe);
     }, 2},
    {"ASurvivorTakesWritesAfterItsSnapshotWhileTheOperatorCannotAskEtcd", {.version = {5, 37}, .automatic = true}, [](Script& s) {
       s.create();
       s.controller.handicaps.cut_off_from_etcd = true;
       remove_pod(s.world, s.pod(0));
       s.wait(10s);
       remove_pod(s.world, s.pod(1), /*by_force=*/true);
       s.controller.reconcile();
       s.controller.reconcile();
       s.world.pace = 30;
       s.until([&] { return s.state().epoch == 2; });
       s.world.pace = 100;
     }, 2},
    {"ABadImageIsFixedOnAPvcThatIsBeingDeleted", {.size = 1, .version = {5, 37}, .storage_class = "standard", .automatic = true}, [](Script& s) {
       s.create();
       s.controller.handicaps.stopped = true;
       s.pod(0).command.image = kCrashingImage;
       delete_pvc(s.world, s.world.pvcs.front());
       s.wait(10min);
     }, 1},
    {"ASoleMemberIsEvictedWhileItsPvcIsBeingDeleted", {.size = 1, .version = {5, 37}, .storage_class = "standard"}, [](Script& s) {
       s.create();
       delete_pvc(s.world, s.world.pvcs.front());
       s.until([&] { return s.world.pods.size() == 2; });
       s.wait(1s);
       EXPECT_FALSE(evict(s.world, s.pod(0)));
     }, 1},
    {"APvcIsDeletedAndThenThatOfItsReplacement", {.size = 2, .version = {5, 37}, .storage_class = "standard", .automatic = true}, [](Script& s) {
       s.create();
       delete_pvc(s.world, *s.world.pvc(s.pod(0).name));
       s.until([&] { return s.state().members.size() == 3 && s.state().members.back().active(); });
       delete_pvc(s.world, *s.world.pvc(s.pod(2).name));
     }, 1},
    {"ASurvivorIsEvictedWhileAClusterOfOneIsMadeFromIt", {.size = 2, .version = {5, 37}, .automatic = true}, [](Script& s) {
       s.create();
       const std::string survivor = s.pod(1).name;
       remove_pod(s.world, s.pod(0), /*by_force=*/true);
       s.edit([](Wish& wish) { wish.size = 1; });
       s.until([&] { return s.state().epoch == 2 && s.world.pods.back().name != survivor && s.world.pdb->in_force; });
       EXPECT_FALSE(evict(s.world, *s.world.pod(survivor)));
     }, 2},
    {"APodThatNeverRanHoldsTheOnlyFreeNodeWhileTheQuorumsPvcsAreDeleted", {.version = {5, 37}, .storage_class = "standard", .anti_affinity = true}, [](Script& s) {
       s.world.nodes = {{"n1", {}}, {"n2", {}}, {"n3", {}}, {"n4", {}}};
       s.create();
       s.edit([](Wish& wish) { wish.storage_class = ""; wish.flaw = Flaw::MissingImage; });
       s.until([&] { return s.world.pods.size() == 4 && !s.world.pods.back().node.empty(); });
       for (const std::size_t place : {0, 1, 2}) delete_pvc(s.world, *s.world.pvc(s.pod(place).name));
     }, 1},
    {"ASoleMemberOnEmptyDirIsEvictedAsItRestarts", {.size = 1, .version = {5, 37}}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.version = {5, 38}; });
       s.until([&] { return s.pod(0).command.version.patch == 38; });
       s.pod(0).ready = false;
       EXPECT_FALSE(evict(s.world, s.pod(0)));
     }, 1},
    {"ASoleMembersReplacementVotesAndKeepsExiting", kSoleMember, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::CrashingPod; });
       s.until([&] { return s.state().incident.has_value(); });
       s.wait(10min);
     }, 1},
    {"SuchAReplacementIsFixedByAnEditThatAlsoChangesTheStorage", kSoleMember, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::CrashingPod; });
       s.until([&] { return s.state().incident.has_value(); });
       s.edit([](Wish& wish) { wish.flaw = Flaw::None; wish.storage_class = "standard"; });
     }, 1},
    {"TheCaChangesWhileASoleMemberIsReplaced", {.size = 1, .version = {1, 12}, .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { ++wish.pod_edits; });
       s.until([&] { return std::ranges::count(s.world.pods, true, &Pod::ready) == 2; });
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
     }, 1},
    {"APodIsMadeAgainOnACaThatTheOthersLack", {.version = {5, 37}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
       remove_pod(s.world, s.pod(0));
     }, 1},
    {"SoIsOneWhileAThirdMembersVolumeIsOutOfReachForGood", {.version = {5, 37}, .storage_class = kLocalClass, .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.controller.handicaps.stopped = true;
       replace_node(s.world, s.pod(2).node);
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/true);
       remove_pod(s.world, s.pod(0));
     }, 1},
    {"TheCaChangesWhileAVoterIsGoneAndTheOperatorHasForgottenItsOldCertificate", {.version = {5, 37}, .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
       s.controller.crash(/*in_new_pod=*/true);
       remove_pod(s.world, s.pod(0));
     }, 1},
    {"TheCaChangesBetweenTheMakingOfEveryPodAndItsStart", {.version = {5, 37}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       for (Pod& pod : s.world.pods) remove_pod(s.world, pod);
       s.until([&] { return std::ranges::count(s.world.pods, "", &Pod::node) == 3; });
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
     }, 1},
    {"InitialMembersDoNotStartWhileOnlySomeOfTheSecretsAreOfANewCa", {.version = {5, 37}, .tls = Wish::Tls::Static}, [](Script& s) {
       apply(s.world, s.wish);
       s.until([&] { return s.world.pods.size() == 3; });
       const Secret server = s.world.secrets.at(kStaticSecrets[1]);
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
       s.world.secrets.at(kStaticSecrets[1]) = server;
       s.wait(1min);
       EXPECT_TRUE(s.world.clusters.empty());
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
     }, 1},
    {"ASoleMembersReplacementVotesAndLosesItsPodAsTheCaChanges", {.size = 1, .version = {3, 15}, .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.add_voter_that_has_not_run();
       remove_pod(s.world, s.pod(1));
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
     }, 1},
    {"ASoleMemberOfAnOldEtcdGrowsWhileItStillShowsACertificateOfACaThatHasGone", {.size = 1, .version = {1, 12}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       remove_pod(s.world, s.pod(0), /*by_force=*/true);
       s.until([&] { return !s.world.pods.empty() && s.world.pods.back().node.empty(); });
       write_static_secrets(s.world, "second", /*keeps_old_ca=*/true);
       s.until([&] { return s.world.pods.back().runs_etcd(); });
       write_static_secrets(s.world, "third", /*keeps_old_ca=*/false);
       s.edit([](Wish& wish) { wish.size = 2; });
     }, 1},
    {"ASoleMembersReplacementVotesAndLosesTheNodeOfItsVolume", {.size = 1, .version = {3, 15}, .storage_class = kLocalClass}, [](Script& s) {
       s.create();
       s.add_voter_that_has_not_run();
       replace_node(s.world, s.pod(1).node);
     }, 1},
    {"ANewVoterIsNotGivenUpOnAsItStarts", {.size = 2, .version = {3, 15}, .automatic = true}, [](Script& s) {
       s.create();
       s.add_voter_that_has_not_run();
       remove_pod(s.world, s.pod(0));
       s.until([&] { return s.state().incident.has_value(); });
       s.world.now += 2min;
     }, 1},
    {"NorIsOneThatOnlyANewCaKeepsFromItsPeer", {.size = 2, .version = {5, 37}, .storage_class = "standard", .automatic = true, .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.add_voter_that_has_not_run();
       delete_pvc(s.world, *s.world.pvc(s.pod(0).name));
       for (const std::size_t place : {0, 1}) remove_pod(s.world, s.pod(place), /*by_force=*/true);
       s.until([&] { return s.world.pods.back().node.empty(); });
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
     }, 1},
    {"TheStateIsLostAndOnlyAPodThatNeverRanIsLeft", {.version = {5, 37}}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::Unschedulable; });
       s.until([&] { return s.world.pods.back().unschedulable; });
       for (const std::size_t place : {0, 1, 2}) remove_pod(s.world, s.pod(place), /*by_force=*/true);
       drop_annotations(s.world);
     }, 2},
    {"TheStateIsLostInARolloutThatFindsNoNodeAndTheFixAlsoChangesTheSecrets", {.version = {5, 37}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::Unschedulable; });
       s.until([&] { return s.world.pods.back().unschedulable; });
       drop_annotations(s.world);
       s.wait(10s);
       s.edit([](Wish& wish) { wish.flaw = Flaw::None; wish.tls = Wish::Tls::Auto; });
     }, 1},
    {"OrWhileAMemberKeepsExitingAndTheFixComesWithANewCa", {.version = {5, 37}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::CrashingPod; });
       s.until([&] { return s.world.pods.back().from.pod.env_names.contains(kCrashingVariable) && s.world.pods.back().launcher; });
       delete_cluster(s.world, /*leaving_orphans=*/true);
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/true);
       s.edit([](Wish& wish) { wish.flaw = Flaw::None; ++wish.pod_edits; });
     }, 1},
    {"TheStateIsLostWhileASoleMemberLetsNobodyInAndItsReplacementWaits", {.size = 1, .version = {1, 12}, .automatic = true, .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { ++wish.pod_edits; });
       s.until([&] { return s.world.pods.size() == 2; });
       write_static_secrets(s.world, "sudden", /*keeps_old_ca=*/false);
       s.controller.crash(/*in_new_pod=*/true);
       drop_annotations(s.world);
     }, 1},
    {"AVotersNodeIsTakenByAMemberWhoseVolumeCouldGoAnywhere", {.size = 1, .version = {5, 37}, .storage_class = kLocalClass, .anti_affinity = true}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.storage_class = "standard"; });
       s.until([&] { return s.world.current_cluster()->voters() == 2; });
       kill_container(s.world, s.pod(1));
       s.pod(1).node = s.pod(0).node;
       remove_pod(s.world, s.pod(0));
     }, 1},
    {"OrByOneThatNeverStartedAndThatARevivedStateTakesForAVoter", {.size = 1, .version = {5, 37}, .storage_class = kLocalClass, .anti_affinity = true, .has_backup = true}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.storage_class = "standard"; });
       s.until([&] { return s.state().members.back().joining() && s.state().members.back().may_have_run(); });
       s.controller.reconcile();
       const std::string node = s.pod(0).node;
       for (const std::size_t place : {0, 1}) kill_container(s.world, s.pod(place));
       s.pod(1).node = node;
       remove_pod(s.world, s.pod(0));
       drop_annotations(s.world);
     }, 1},
    {"OrByOneWhoseEmptyPvcIsBeingDeleted", {.size = 1, .version = {5, 37}, .storage_class = kLocalClass, .anti_affinity = true}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.storage_class = "standard"; });
       s.until([&] { return s.state().members.back().joining() && s.state().members.back().may_have_run(); });
       s.controller.reconcile();
       for (const std::size_t place : {0, 1}) kill_container(s.world, s.pod(place));
       s.pod(1).node = s.pod(0).node;
       delete_pvc(s.world, *s.world.pvc(s.pod(1).name));
       remove_pod(s.world, s.pod(0));
       drop_annotations(s.world);
     }, 1},

    {"AnotherClusterHasStoredItsDataAtTheSamePath", kSoleMember, [](Script& s) {
       s.create();
       s.wait(3min);
       add_stranger(s.world);
       const std::uint64_t own = s.state().cluster_id;
       remove_pod(s.world, s.pod(0), /*by_force=*/true);
       s.until([&] { return s.state().epoch == 2; });
       EXPECT_EQ(s.state().origin->copy.cluster_id, own);
     }, 2},
    {"AndTheClusterIsThenAppliedAgainFromItsManifest", kSoleMember, [](Script& s) {
       s.create();
       s.wait(3min);
       add_stranger(s.world);
       remove_pod(s.world, s.pod(0), /*by_force=*/true);
       delete_cluster(s.world, /*leaving_orphans=*/false);
       apply(s.world, s.wish);
       s.wait(10min);
       EXPECT_FALSE(s.world.object->state);
     }, 1},
    {"ACopyOfTheClusterFromBeforeItGrewIsAppliedAsItsPodsGo", kOnPvcs, [](Script& s) {
       s.wish.size = 1;
       s.create();
       const plan::ClusterState old = s.state();
       s.edit([](Wish& wish) { wish.size = 3; });
       s.converge();
       for (Pod& pod : s.world.pods) remove_pod(s.world, pod, /*by_force=*/true);
       apply_old_copy(s.world, old);
     }, 1},
    {"ACopyOfTheClusterFromBeforeARestoreIsApplied", kOnPvcs, [](Script& s) {
       s.create();
       const plan::ClusterState old = s.state();
       request_restore(s.world);
       s.converge();
       const std::uint64_t restored = s.state().cluster_id;
       apply_old_copy(s.world, old);
       s.converge();
       EXPECT_EQ(s.state().cluster_id, restored);
     }, 2},
    {"ASafetyCopyKeepsItsClusterIdUnderAnOldCopyOfTheCluster", {.version = {5, 37}}, [](Script& s) {
       s.create();
       const plan::ClusterState old = s.state();
       request_restore(s.world);
       s.converge();
       const std::uint64_t replaced = s.state().cluster_id;
       request_restore(s.world);
       s.until([&] { return s.state().epoch == 3; });
       const std::string kept = s.state().safety_copies.back().snapshot;
       for (Pod& pod : s.world.pods) remove_pod(s.world, pod, /*by_force=*/true);
       apply_old_copy(s.world, old);
       s.converge();
       ASSERT_EQ(s.state().safety_copies.size(), 1);
       EXPECT_EQ(s.state().safety_copies[0].snapshot, kept);
       EXPECT_EQ(s.state().safety_copies[0].cluster_id, replaced);
     }, 2},
    {"ADamagedBackupIsNotRestored", kOnPvcs, [](Script& s) {
       s.create();
       request_restore(s.world);
       s.world.store.objects.at(s.world.restore->uid).damaged = true;
       s.until([&] { return s.world.restore->status.phase == api::Phase::Failed; });
     }, 1},
    {"ARestoreReplacesASoleMemberThatIsJustStarting", {.size = 1, .version = {5, 37}}, [](Script& s) {
       apply(s.world, s.wish);
       s.until([&] { return s.world.object->state && !s.state().initial_cluster.empty(); });
       request_restore(s.world);
       s.world.pace = 30;
       s.until([&] { return s.world.restore->status.succeeded; });
       s.world.pace = 100;
     }, 2},
    {"ARestoreOutlivesItsWorkersAndItsOperator", kOnPvcs, [](Script& s) {
       s.create();
       s.world.store.worker_death_percent = 30;
       s.controller.handicaps.crash_percent = 10;
       request_restore(s.world);
       s.until([&] { return s.world.restore->status.succeeded; });
     }, 2},
    {"ARestoreWhoseMemberLosesItsStartTokenFails", kSoleMember, [](Script& s) {
       s.create();
       s.begin_restore();
       kill_container(s.world, s.pod(0));
       s.until([&] { return s.world.restore->status.phase == api::Phase::Failed; });
     }, 3},
    {"AFailedRestoreStaysFailedThroughAnEditAndANewPod", {.size = 2, .version = {5, 37}, .storage_class = "standard"}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::CrashingPod; });
       s.begin_restore();
       kill_container(s.world, s.pod(1));
       s.until([&] { return s.world.restore->status.phase == api::Phase::Failed; });
       s.edit([](Wish& wish) { wish.flaw = Flaw::None; });
       remove_pod(s.world, s.pod(1), /*by_force=*/true);
       s.controller.reconcile();
       s.controller.reconcile();
     }, 3},
    {"ARestoreWhoseMemberLosesItsNodeFails", {.size = 1, .version = {5, 37}, .storage_class = kLocalClass}, [](Script& s) {
       s.create();
       s.begin_restore();
       replace_node(s.world, s.pod(0).node);
       s.until([&] { return s.world.restore->status.phase == api::Phase::Failed; });
     }, 3},

    {"AdoptedMembersOnEmptyDirAreDowngraded", {.version = {7, 5}}, [](Script& s) {
       s.lay_out_legacy();
       s.converge();
       s.edit([](Wish& wish) { wish.version = {6, 18}; });
     }, 1},
    {"TheClusterIsAppliedAgainHalfWayThroughItsAdoption", kOnPvcs, [](Script& s) {
       s.lay_out_legacy();
       s.between_calls = [&] {
         if (s.world.mishaps == 0 && s.world.pods.front().metadata) {
           s.controller.crash(/*in_new_pod=*/false);
           delete_cluster(s.world, /*leaving_orphans=*/true);
         }
       };
       s.until([&] { return !s.world.object; });
       apply(s.world, s.wish);
       s.until([&] { return s.world.object->state.has_value(); });
       EXPECT_EQ(s.state().members.size(), 3);
     }, 1},
    {"OnlyPvcsAreLeftToAdoptAndTheSpecNamesAnOlderEtcd", kOnPvcs, [](Script& s) {
       s.lay_out_legacy();
       s.world.mishap();
       s.world.pods.clear();
       s.edit([](Wish& wish) { wish.version = {2, 17}; });
     }, 1},
    {"OrOneThatWouldSkipAMinor", {.version = {2, 17}, .storage_class = "standard"}, [](Script& s) {
       s.lay_out_legacy();
       s.world.mishap();
       s.world.pods.clear();
       s.edit([](Wish& wish) { wish.version = {5, 37}; });
     }, 1},
    {"OrHasLostItsTls", {.size = 1, .version = {1, 12}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.lay_out_legacy();
       s.world.mishap();
       s.world.pods.clear();
       s.edit([](Wish& wish) { wish.tls = Wish::Tls::Off; });
     }, 1},
    {"AnOldEtcdsCertificateWasRenewedBeforeItsAdoption", {.version = {2, 17}, .tls = Wish::Tls::Static}, [](Script& s) {
       s.lay_out_legacy();
       write_static_secrets(s.world, s.world.pods.front().certificates.shown[0].ca, /*keeps_old_ca=*/true);
     }, 1},
    {"AVotersPvcHasNeitherPodNorOwnerAndTheOthersHaveNoQuorum", kOnPvcs, [](Script& s) {
       s.lay_out_legacy();
       s.world.clusters.front().peers.push_back({1, "c-orphan", "http://c-orphan.c.n.svc:2380"});
       s.world.step();
       delete_cluster(s.world, /*leaving_orphans=*/true);
       s.world.pods.pop_front();
       apply(s.world, s.wish);
     }, 1},
    {"ANewMemberThatCannotStartIsCorrectedWithItsVersionAndStorage", {.size = 1, .version = {5, 16}, .storage_class = "standard"}, [](Script& s) {
       apply(s.world, s.wish);
       s.until([&] { return std::ranges::any_of(s.world.pods, &Pod::runs_etcd); });
       remove_pod(s.world, s.pod(0));
       s.edit([](Wish& wish) { wish.flaw = Flaw::Unschedulable; });
       s.wait(1min);
       s.wish.version = {5, 37};
       if (s.world.dice.percent(50)) s.wish.storage_class = kLocalClass;
     }, 1},
    {"ANewCaComesWhileOneMembersSidecarIsStuck", {.version = {5, 37}, .storage_class = "standard", .tls = Wish::Tls::Static}, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::StuckSidecar; });
       s.wait(5min);
       write_static_secrets(s.world, s.world.new_uid(), /*keeps_old_ca=*/true);
     }, 1},
    {"EachMemberBeginsWithASidecarThatIsStuck", {.version = {5, 37}, .flaw = Flaw::StuckSidecar}, [](Script& s) {
       apply(s.world, s.wish);
       s.wait(10min);
       EXPECT_EQ(reason_of(s.world, Type::Available), Reason::Waiting);
     }, 1},
    {"ASidecarThatIsStuckStopsARolloutAtTheFirstMember", kOnPvcs, [](Script& s) {
       s.create();
       s.edit([](Wish& wish) { wish.flaw = Flaw::StuckSidecar; });
       s.wait(20min);
       EXPECT_EQ(std::ranges::count_if(s.world.pods, &Pod::ready), 2);
     }, 1},
};
// clang-format on

class Scripted : public testing::TestWithParam<std::size_t> {};

TEST_P(Scripted, KeepsTheRulesHoweverThingsInterleave) {
  const Scenario& scenario = scenarios.at(GetParam());
  for (std::uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    Script script(seed, /*tracing=*/true);
    script.wish = scenario.wish;
    scenario.play(script);
    const Outcome outcome = script.finish();
    EXPECT_EQ(outcome.violation, "") << outcome.steps;
    EXPECT_EQ(script.state().epoch, scenario.epoch) << outcome.steps;
  }
}

INSTANTIATE_TEST_SUITE_P(Simulation, Scripted, testing::Range<std::size_t>(0, scenarios.size()),
                         [](const auto& info) { return scenarios.at(info.param).name; });

}  // namespace
}  // namespace etcdop::sim
