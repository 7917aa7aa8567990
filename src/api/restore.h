#pragma once

#include <optional>
#include <string>

#include "api/backup_source.h"

namespace etcdop::api {

struct RestoreSpec {
  std::string cluster;
  std::string cluster_spec;  // JSON to create the cluster from if there is none; empty if only a name was given

  BackupSource source;
  Point point;  // in a continuous backup

  // Only these keys are restored, by ordinary writes. Empty means that the cluster is replaced.
  std::string key_prefix;
  std::optional<std::int64_t> unchanged_since;  // a key that has changed after this revision is left alone

  bool keep_replaced = true;
  std::optional<Duration> time_to_live;
};

// Always returns what could be read; `findings` says whether it can be used.
RestoreSpec read_restore_spec(const Json& spec, Findings& findings);

// What a cluster remembers a restore by: its name, and what it restores from. Credentials, endpoints and the cluster's
// own spec are left out, since those change over the years and must not make an old restore look new.
// Stored objects hold its results, so it can never change.
std::string restore_id(const std::string& name, const RestoreSpec& spec);

}  // namespace etcdop::api
