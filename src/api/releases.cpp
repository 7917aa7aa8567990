#include "api/releases.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace etcdop::api {
namespace {

constexpr int kDefaultMinor = 6;

std::vector<Release> make_table() {
  using enum Feature;
  // etcd would match a wildcard certificate against the reverse lookup of a peer's address, which often gives the
  // client Service or nothing. Peers are still verified against the CA.
  const auto old_skip_flag = [](int from_patch) {
    return Release::Flag{"experimental-peer-skip-client-san-verification", "true", from_patch, true};
  };
  const Release::Flag skip_flag{"peer-skip-client-san-verification", "true", 0, true};
  constexpr std::string_view kDefragmentation = "can corrupt its data while it defragments";
  constexpr std::string_view kAuthBypass = "lets clients get around its auth";
  constexpr std::string_view kWatchLeak = "lets a watch read keys past its user's permission";
  return {
      {.minor = 1,
       .newest_patch = 20,
       .end_of_life = true,
       .opened_by = 5,
       .gains = {{ServesV2ByDefault}, {HoldsV2Keys}}},
      {.minor = 2,
       .newest_patch = 32,
       .end_of_life = true,
       .opened_by = 5,
       .gains = {{CommonNameAsUser}},
       .flags = {old_skip_flag(28)}},
      {.minor = 3,
       .newest_patch = 27,
       .end_of_life = true,
       .opened_by = 5,
       .gains = {{LoginBeforeCommonName}, {MoveLeader}, {ReloadsCertificates}, {Hashes}, {MetricsListener}},
       .flags = {old_skip_flag(16)}},
      {.minor = 4,
       .newest_patch = 45,
       .end_of_life = true,
       .opened_by = 5,
       .gains = {{Learners}, {AlarmsInStatus}, {EtcdctlDefaultsToV3}},
       .loses = {ServesV2ByDefault},
       // Pre-vote keeps a returning member from deposing the leader. Later minors have it by default.
       .flags = {{"pre-vote", "true"}, old_skip_flag(0)},
       .drops_settings = "ca-file peer-ca-file"},
      {.minor = 5,
       .newest_patch = 37,
       .upgrade_floor = 32,
       .opened_by = 5,
       .gains = {{HashesPasswordsBeforeLog}, {SignedTokens}, {Standby}, {HealthByRead}, {WatchKeepsDeletes, 18}},
       // The default of later minors, and a tenth of its own: an upgrade has to push that many entries through the log.
       .flags = {{"snapshot-count", "10000", 32}, old_skip_flag(0)},
       .defects = {{6, "can leave its members with different data"},
                   {17, "can apply part of a transaction"},
                   {18, "can lose the delete events of a watch"},
                   {23, kDefragmentation},
                   {30, kAuthBypass},
                   {33, kWatchLeak}},
       .adds_settings =
           "advertise-client-urls auth-token auth-token-ttl auto-compaction-mode auto-compaction-retention auto-tls "
           "backend-batch-interval backend-batch-limit backend-bbolt-freelist-type bcrypt-cost cert-file "
           "cipher-suites client-cert-allowed-hostname client-cert-auth client-cert-file client-crl-file "
           "client-key-file config-file cors data-dir discovery discovery-fallback discovery-proxy discovery-srv "
           "discovery-srv-name election-timeout enable-grpc-gateway enable-log-rotation enable-pprof enable-v2 "
           "experimental-bootstrap-defrag-threshold-megabytes experimental-compact-hash-check-enabled "
           "experimental-compact-hash-check-time experimental-compaction-batch-limit "
           "experimental-compaction-sleep-interval experimental-corrupt-check-time "
           "experimental-distributed-tracing-address experimental-distributed-tracing-instance-id "
           "experimental-distributed-tracing-sampling-rate experimental-distributed-tracing-service-name "
           "experimental-downgrade-check-time experimental-enable-distributed-tracing "
           "experimental-enable-lease-checkpoint experimental-enable-lease-checkpoint-persist "
           "experimental-enable-v2v3 experimental-initial-corrupt-check experimental-memory-mlock "
           "experimental-peer-skip-client-san-verification experimental-snapshot-catchup-entries "
           "experimental-stop-grpc-service-on-defrag experimental-txn-mode-write-with-shared-buffer "
           "experimental-warning-apply-duration experimental-watch-progress-notify-interval force-new-cluster "
           "grpc-keepalive-interval grpc-keepalive-min-time grpc-keepalive-timeout heartbeat-interval host-whitelist "
           "initial-advertise-peer-urls initial-cluster initial-cluster-state initial-cluster-token "
           "initial-election-tick-advance key-file listen-client-http-urls listen-client-urls listen-metrics-urls "
           "listen-peer-urls log-level log-outputs log-rotation-config-json logger max-concurrent-streams "
           "max-request-bytes max-snapshots max-txn-ops max-wals metrics name peer-auto-tls peer-cert-allowed-cn "
           "peer-cert-allowed-hostname peer-cert-file peer-client-cert-auth peer-client-cert-file "
           "peer-client-key-file peer-crl-file peer-key-file peer-trusted-ca-file pre-vote proxy proxy-dial-timeout "
           "proxy-failure-wait proxy-read-timeout proxy-refresh-interval proxy-write-timeout quota-backend-bytes "
           "raft-read-timeout raft-write-timeout self-signed-cert-validity snapshot-count socket-reuse-address "
           "socket-reuse-port strict-reconfig-check tls-max-version tls-min-version trusted-ca-file unsafe-no-fsync "
           "v2-deprecation wal-dir",
       .drops_settings = "debug experimental-backend-bbolt-freelist-type log-output log-package-levels"},
      {.minor = 6,
       .newest_patch = 18,
       .upgrade_floor = 11,
       .rejects_old_log = true,
       .opened_by = 6,
       .gains = {{Downgrade}},
       .loses = {HoldsV2Keys},
       .flags = {skip_flag},
       .defects = {{5, kDefragmentation}, {11, kAuthBypass}, {14, kWatchLeak}},
       .adds_settings =
           "bootstrap-defrag-threshold-megabytes compact-hash-check-time compaction-batch-limit "
           "compaction-sleep-interval corrupt-check-time discovery-cacert discovery-cert discovery-dial-timeout "
           "discovery-endpoints discovery-insecure-skip-tls-verify discovery-insecure-transport "
           "discovery-keepalive-time discovery-keepalive-timeout discovery-key discovery-password "
           "discovery-request-timeout discovery-token discovery-user distributed-tracing-address "
           "distributed-tracing-instance-id distributed-tracing-sampling-rate distributed-tracing-service-name "
           "downgrade-check-time enable-distributed-tracing experimental-warning-unary-request-duration "
           "feature-gates log-format max-learners memory-mlock peer-skip-client-san-verification "
           "snapshot-catchup-entries warning-apply-duration warning-unary-request-duration "
           "watch-progress-notify-interval",
       .drops_settings =
           "enable-v2 experimental-enable-v2v3 proxy proxy-dial-timeout proxy-failure-wait proxy-read-timeout "
           "proxy-refresh-interval proxy-write-timeout"},
      {.minor = 7,
       .newest_patch = 5,
       .rejects_old_log = true,
       .opened_by = 7,
       .flags = {skip_flag},
       .defects = {{1, kWatchLeak}},
       .drops_settings = "discovery discovery-proxy experimental-bootstrap-defrag-threshold-megabytes "
                         "experimental-compact-hash-check-enabled experimental-compact-hash-check-time "
                         "experimental-compaction-batch-limit experimental-compaction-sleep-interval "
                         "experimental-corrupt-check-time experimental-distributed-tracing-address "
                         "experimental-distributed-tracing-instance-id experimental-distributed-tracing-sampling-rate "
                         "experimental-distributed-tracing-service-name experimental-downgrade-check-time "
                         "experimental-enable-distributed-tracing experimental-enable-lease-checkpoint "
                         "experimental-enable-lease-checkpoint-persist experimental-initial-corrupt-check "
                         "experimental-memory-mlock experimental-peer-skip-client-san-verification "
                         "experimental-snapshot-catchup-entries experimental-stop-grpc-service-on-defrag "
                         "experimental-txn-mode-write-with-shared-buffer experimental-warning-apply-duration "
                         "experimental-warning-unary-request-duration experimental-watch-progress-notify-interval"},
  };
}

constexpr std::string_view kVariablePrefix = "ETCD_";
constexpr std::string_view kExperimental = "experimental-";

const Release* release_that_lists(std::string_view Release::* list, std::string_view variable) {
  const auto found = std::ranges::find_if(releases(), [&](const Release& release) {
    return std::ranges::contains(split(release.*list, ' '), variable, variable_for);
  });
  return found == releases().end() ? nullptr : &*found;
}

std::string replacement_of(std::string_view variable) {
  const std::string prefix = variable_for(kExperimental);
  if (!variable.starts_with(prefix)) return "";
  const std::string plain = variable_for(variable.substr(prefix.size()));
  return release_that_lists(&Release::adds_settings, plain) != nullptr ? plain : "ETCD_FEATURE_GATES";
}

}  // namespace

const std::vector<Release>& releases() {
  static const std::vector<Release> table = make_table();
  return table;
}

const Release* release_of(int minor) {
  const auto found = std::ranges::find(releases(), minor, &Release::minor);
  return found == releases().end() ? nullptr : &*found;
}

bool has(const Version& version, Feature feature) {
  for (const Release& release : std::views::reverse(releases())) {
    if (release.minor > version.minor) continue;
    if (std::ranges::contains(release.loses, feature)) return false;
    const auto gain = std::ranges::find(release.gains, feature, &Release::Gain::feature);
    if (gain != release.gains.end()) return release.minor < version.minor || gain->from_patch <= version.patch;
  }
  return false;
}

std::string minor_text(int minor) { return "3." + std::to_string(minor); }

Version default_version() { return release_of(kDefaultMinor)->newest(); }

bool is_below_upgrade_floor(const Version& version) {
  const Release* release = release_of(version.minor);
  return release != nullptr && version.patch < release->upgrade_floor;
}

std::optional<int> tools_for(int minor) {
  const Release* release = release_of(std::max(minor, releases().front().minor));
  return release != nullptr ? std::optional(release->opened_by) : std::nullopt;
}

std::string tool_name(std::string_view program, int minor) { return std::string(program) + "-" + minor_text(minor); }

std::string why_ignored(const Version& version, std::string_view variable) {
  // etcd reads these two without a flag.
  if (!variable.starts_with(kVariablePrefix) || variable == "ETCD_UNSUPPORTED_ARCH" || variable == "ETCD_CLIENT_DEBUG")
    return "";
  const Release* added = release_that_lists(&Release::adds_settings, variable);
  const Release* dropped = release_that_lists(&Release::drops_settings, variable);
  const std::string name(variable);
  if (added == nullptr && dropped == nullptr) return name + " is no setting of etcd";
  if (dropped != nullptr && dropped->minor <= version.minor) {
    const std::string replacement = replacement_of(variable);
    return name + " is gone from etcd " + minor_text(dropped->minor) +
           (replacement.empty() ? "" : ", which has " + replacement);
  }
  // The table does not say when the settings of the oldest supported minor came.
  const bool is_newer = added != nullptr && added->minor > version.minor && !release_of(added->minor - 1)->end_of_life;
  return is_newer ? name + " needs etcd " + minor_text(added->minor) : "";
}

std::string variable_for(std::string_view flag) {
  std::string name(kVariablePrefix);
  for (const char letter : flag) name += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return name;
}

std::vector<std::string> variables_for(std::string_view flag) {
  if (flag.starts_with(kExperimental)) flag.remove_prefix(kExperimental.size());
  return {variable_for(flag), variable_for(std::string(kExperimental).append(flag))};
}

}  // namespace etcdop::api
