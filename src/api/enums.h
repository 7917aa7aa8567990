#pragma once

#include <optional>
#include <string>
#include <string_view>

// The words in a status. Users' scripts and alerts match them, so an enumerator is never renamed.
namespace etcdop::api {

// clang-format off
enum class ConditionType {
  Valid, Available, Degraded, Progressing, Scaling, Upgrading, Recovering, VersionSupported, QuorumGuarded, Spread,
  CertificatesValid, CertificatesExpiring, RotatingCA, PeerPortProtected, AuthReady, Consistent, HasSpace, Adopted,
  EditsHeld, Durable, Succeeded, Streaming, Complete, Verified, Pruned, Restorable, Ready, Following,
};

enum class Reason {
  // Of several conditions
  Error, InternalError, AwaitingApproval, Creating, Hibernated, Refused, SecretMissing, LoginRefused, Unavailable,
  Checked, NotChecked,
  // Valid
  Accepted, InvalidSpec, UnknownField, UnsafeVersionChange, DifferentClusters,
  // Available
  QuorumServing, QuorumLost, DataLost, BootstrapFailed, Adopting, NoCredentials, Unreachable, Defragmenting,
  // Degraded
  MembersHealthy, NoMembers, MemberDown, ServiceClash, HostNotResolved, EmptyPasswordAccepted,
  // Progressing and Scaling
  Settled, Reconciling, Paused, Blocked, AtSize, ScalingUp, ScalingDown,
  // Upgrading and VersionSupported
  AtVersion, ClusterUpgrading, ClusterDowngrading, AwaitingMembers, PreparationFailed, V2KeysExist, Supported,
  EndOfLife, KnownDefect, UnknownRelease,
  // Recovering
  NotNeeded, MembersReturning, Salvaging, AwaitingConsent, Restoring, NeedsRestore,
  // QuorumGuarded and Spread
  BudgetKept, Disabled, Forbidden, ForeignBudget, ForeignGuard, GuardMissing, GuardNotReady, MembershipUnknown,
  NoMemberOnNode, Unreadable, Spread, QuorumOnOneNode, QuorumInOneZone,
  // Durable
  OnPVCs, BackedUp, DataInPods,
  // Why a member does not start, or was killed
  ImageUnavailable, Unschedulable, VolumeUnavailable, BadSetting, OutOfMemory, DiskFull, Evicted, ClockSkew,
  NodeUnreachable, NetworkBlocked, Crashing,
  // Certificates, the peer port and auth
  CertificateUnusable, SecretClash, NotExpiring, RenewalDue, NotRotating, Introducing, Retiring, RollingOut,
  NoPeerCertificate, NotIssued, SignedIn, Enabling, NoQuorum,
  // Consistent and HasSpace
  NoDifferenceFound, NotCompared, MemberCorrupt, MembersDisagree, CorruptAlarm, BelowQuota, NearQuota, NoSpace,
  // Adopted
  OriginalPodsRemain,
  // Backups and restores
  Stored, Restored, AlreadyDone, Current, Behind, Complete, V2KeysLeftOut, Verified, VerificationFailed, Pruned,
  PruningFailed, Waiting, Misconfigured, NotFound, AccessDenied, Unsupported, Corrupt, Ambiguous, Lapsed,
  Suspended, KeysChanged, Answered,
  // Following, which also has Current, Behind and Ambiguous
  Standby, Seeding, Promoting, NotFollowing,
  // Users
  AsDeclared, UserClash,
};

enum class ClusterPhase {
  Creating, Running, Failed,
  Unavailable, Invalid,  // of an ExternalEtcd
};

// Of an EtcdBackup, an EtcdRestore or an EtcdQuery.
enum class Phase {
  Queued, Connecting, Uploading, Verifying, Pruning, Replaying, Keeping, Transferring, Rescuing,  // a worker is busy
  Reading, Writing,
  Scheduled, Streaming, Restoring, Waiting, Retrying, Suspended,
  Succeeded, AlreadyDone, Failed, Invalid,
};
// clang-format on

// Written in lower case.
enum class Role { Leader, Follower, Learner, Joining, Defragmenting, Down };

template <typename Enum>
std::string name_of(Enum value);
template <typename Enum>
std::optional<Enum> enum_named(std::string_view name);

// For base/codec.h.
inline std::string text_form(Phase phase) { return name_of(phase); }
inline void read_text_form(std::string_view text, Phase& phase) {
  phase = enum_named<Phase>(text).value_or(Phase::Waiting);
}

}  // namespace etcdop::api
