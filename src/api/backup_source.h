#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/backup.h"

namespace etcdop::api {

// A backup to read, as a restore, a standby or a query names it.
struct BackupSource {
  // One of the two.
  Storage storage;
  std::string backup;
  std::string snapshot;                     // with `backup`: the last part of an object's name; empty means the latest
  std::optional<std::uint64_t> cluster_id;  // whose data, where several clusters have stored theirs at the path
  std::string encryption_secret;

  bool operator==(const BackupSource&) const = default;
};

// A state in a backup's history. At most one of the two is set; neither means the latest.
struct Point {
  std::optional<std::int64_t> revision;
  std::optional<Time> time;

  bool operator==(const Point&) const = default;
  [[nodiscard]] bool is_latest() const { return !revision && !time; }
};

// It may name nothing. `type` selects the storage block, and has been read from `type_key`.
BackupSource read_backup_source(Reader& spec, std::string_view type_key, const std::string& type);
// The same under EtcdRestore's rules: it must name one thing, and the type may be under either of two keys.
BackupSource read_restore_source(Reader& spec);
Point read_point(Reader& spec, std::string_view revision_key, std::string_view time_key);

}  // namespace etcdop::api
