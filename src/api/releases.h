#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/version.h"

// All that depends on etcd's version. Other code asks here, and names no version itself.
namespace etcdop::api {

enum class Feature {
  CommonNameAsUser,       // a client certificate's common name counts as a login
  LoginBeforeCommonName,  // and a token goes before that name
  MoveLeader,
  ReloadsCertificates,  // but never its CAs
  Hashes,               // of the keys at a revision
  MetricsListener,
  Learners,
  AlarmsInStatus,
  EtcdctlDefaultsToV3,
  WatchKeepsDeletes,         // also those of the very revision that has been compacted
  HashesPasswordsBeforeLog,  // an older member finds no password in such an entry, and stores an empty one
  SignedTokens,              // JWTs that work with every other feature
  Standby,                   // all that a standby relies on, such as setting a password by its hash
  HealthByRead,              // /health adds no entry to the raft log
  ServesV2ByDefault,
  HoldsV2Keys,  // without it, etcd does not start on data that has any
  Downgrade,    // to the minor before
};
bool has(const Version& version, Feature feature);

// Where only a minor is known, such as a cluster's or a file's, this stands for all of its patches.
inline Version first_of(int minor) { return {minor, 0}; }
// "3.6".
std::string minor_text(int minor);

// One minor.
struct Release {
  struct Gain {
    Feature feature;
    int from_patch = 0;
  };
  // That the operator gives, unless the user's environment has the same setting.
  struct Flag {
    std::string_view name;
    std::string_view value;
    int from_patch = 0;
    bool only_with_peer_tls = false;
  };
  struct Defect {
    int fixed_in = 0;
    std::string_view what;
  };

  int minor = 0;
  int newest_patch = 0;
  bool end_of_life = false;
  // The oldest patch that upstream allows next to the minor above, on the way up or down.
  int upgrade_floor = 0;
  // It crashes on kinds of raft log entries that earlier minors wrote, so none may be left to replay.
  bool rejects_old_log = false;
  // The minor whose etcd and etcdutl open its snapshots. A newer one would stamp them, and an older one refuses them.
  int opened_by = 0;
  // Later minors keep a feature until one loses it.
  std::vector<Gain> gains;
  std::vector<Feature> loses;
  std::vector<Flag> flags;
  std::vector<Defect> defects;  // the worst first
  // Names of etcd's flags, between spaces. The oldest supported minor lists all that it has.
  std::string_view adds_settings;
  std::string_view drops_settings;

  [[nodiscard]] Version newest() const { return {minor, newest_patch}; }
};

// Oldest first, with no minor left out.
const std::vector<Release>& releases();
// Null for a minor that this operator does not know.
const Release* release_of(int minor);

// For a new cluster that names no version.
Version default_version();
bool is_below_upgrade_floor(const Version& version);

// The minor of the etcd and etcdutl that open a snapshot of `minor`, where 0 means unknown. None if that is too new.
std::optional<int> tools_for(int minor);
// "etcdutl-3.6", as our image names it.
std::string tool_name(std::string_view program, int minor);

// Why etcd `version` does nothing with the environment variable, or empty if it does or the variable is not etcd's.
std::string why_ignored(const Version& version, std::string_view variable);
// "ETCD_LOG_LEVEL" for "log-level".
std::string variable_for(std::string_view flag);
// The variables that set the same thing as the flag, in any release.
std::vector<std::string> variables_for(std::string_view flag);

}  // namespace etcdop::api
