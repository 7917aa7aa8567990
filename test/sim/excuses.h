#pragma once

#include <bitset>
#include <magic_enum/magic_enum.hpp>

// All that the checks let pass. Each covers one member or one step, and the soak counts the histories that need it.
namespace etcdop::sim {

enum class Excuse {
  // A step or a state would break a rule, but no operator could know better.
  FaultAfterObservation,  // the step was right until a fault struck, after the operator had last looked
  UpAfterObservation,     // that member was of no use when the operator looked, and came up before the step
  MemberUnheard,          // that member's answer was lost in this reconcile
  BackupUnreadable,       // the last look at the store failed, for longer than `recovery.afterSeconds`
  OutOfReachTooLong,      // a member that could return has been unreachable for `recovery.afterSeconds`
  BackupGrewSinceSurvey,  // a member that had been given up stored more after the last look at the store
  CauseOfCrashUnknown,    // etcd keeps exiting, on the image that is asked for, in the last pod that its PVC can have
  StaleReadiness,         // the PDB counted a pod as Ready that a fault had already struck
  DeletedPodRanOn,        // it was deleted by force, and took writes until its kubelet heard of that
  OwnBackupIsLost,        // this namespace has at most an empty cluster left at the path, so all data is another's

  // No operator could do better.
  NoMemberToSpare,   // a cluster of one or two restarts a member, and announces the outage
  LockedOutByNewCa,  // a CA came with no warning, so it takes a restart to let a member or the operator in
  SplitByNewCa,      // a member had to start on such a CA before the others could trust it
  ServedNothing,     // the restarted etcd had no quorum, and had not opened its client port
  SurvivorInTheWay,  // the scheduler finds no node for any initial member while the survivor's pod exists
  VoterHasNoNode,    // there is no leader while other pods keep a voter off its node, so one of them makes way

  // The cluster reaches its spec only once the user does what its status asks.
  UserApprovesRecovery,
  UserApprovesAdoption,
  UserChoosesData,         // the backup holds another line than the PVCs, or two lines
  UserRestores,            // a majority's data is gone, or the snapshot that was being restored
  UserRaisesVersion,       // the spec asks for an etcd that cannot open the data
  UserInsistsOnVersion,    // a change of minor waits for members that are down
  UserEndsHibernation,     // data can be adopted, moved, recovered or restored only with the members awake
  UserLetsStandbyReplace,  // the source lacks data that the cluster has
  UserPromotes,            // a restore waits while the spec has `standby`
  UserPutsTlsBack,         // the EtcdCluster was applied again without the TLS that its members use
};

using Excuses = std::bitset<magic_enum::enum_count<Excuse>()>;

}  // namespace etcdop::sim
