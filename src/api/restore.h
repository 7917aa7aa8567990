#pragma once

#include <optional>
#include <string>

#include "api/backup.h"

namespace etcdop::api {

struct RestoreSpec {
  std::string cluster;
  std::string cluster_spec;  // JSON to create the cluster from if there is none; empty if only a name was given

  // One of the two.
  Storage storage;
  std::string backup;
  std::string snapshot;                     // with `backup`: the last part of an object's name; empty means the latest
  std::optional<std::uint64_t> cluster_id;  // whose data, where several clusters have stored theirs at the path

  // A point in a continuous backup. At most one of the two.
  std::optional<std::int64_t> to_revision;
  std::optional<Time> to_time;

  std::string encryption_secret;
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
