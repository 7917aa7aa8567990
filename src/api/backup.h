#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/backup_cron.h"
#include "api/reader.h"

namespace etcdop::api {

// On a Namespace, by the administrator: the name that its backups go by in the platform store.
inline constexpr char kBackupIdAnnotation[] = "etcd.database.coreos.com/backup-id";

// The storage block of an EtcdBackup or an EtcdRestore.
struct Storage {
  std::string type;   // "S3", "ABS", "GCS" or "OSS"; empty means the platform store
  std::string field;  // where the block is, such as "spec.s3"
  std::string path;
  std::string secret;
  std::string endpoint;
  std::string region;
  bool force_path_style = false;
  std::string ca_config_map;
  std::string ca_key;
  std::string server_side_encryption;  // these three for S3
  std::string kms_key;
  std::string role;
  bool custom_domain = false;  // for OSS

  bool operator==(const Storage&) const = default;
};

// At most one of the two is set; neither means once.
struct Schedule {
  Duration interval{};
  std::optional<Cron> cron;

  [[nodiscard]] bool periodic() const { return interval > 0s || cron; }
  // With no snapshot stored, one is due at once. Runs that were missed are made up for by one.
  [[nodiscard]] Time next_run(std::optional<Time> last, Time now) const;
  bool operator==(const Schedule&) const = default;
};

// Zero means no limit.
struct Retention {
  std::int64_t max_count = 0;
  Duration max_age{};

  bool operator==(const Retention&) const = default;
};

struct BackupSpec {
  // One of the two.
  std::string cluster;
  std::string external;
  std::vector<std::string> endpoints;
  std::string client_tls_secret;

  Storage storage;
  bool create_bucket = false;
  bool compress = false;
  std::string encryption_secret;

  Schedule schedule;
  Retention retention;
  Duration timeout{};  // zero means that only a stalled transfer times out
  bool verify = false;
  bool continuous = false;
  Duration max_lag = 1s;
  bool suspend = false;

  [[nodiscard]] bool is_series() const { return continuous || schedule.periodic(); }

  bool operator==(const BackupSpec&) const = default;
};

// Always returns what could be read; `findings` says whether it can be used.
BackupSpec read_backup_spec(const Json& spec, Findings& findings);

// Reads the four providers' blocks, of which `type` selects one. `type_key` is the field that it came from.
Storage read_storage(Reader& spec, std::string_view type_key, const std::string& type);
std::string read_storage_type(Reader& spec, std::string_view key);

struct Endpoint {
  std::string host;
  int port = 0;
  bool tls = false;
};
// "http[s]://host[:port]" or "host:port". With no scheme, `tls_by_default` decides.
std::optional<Endpoint> parse_endpoint(std::string_view url, bool tls_by_default);

std::vector<std::string> read_endpoint_urls(Reader& spec, std::string_view key);

}  // namespace etcdop::api
