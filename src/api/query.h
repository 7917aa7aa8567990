#pragma once

#include <string>

#include "api/backup_source.h"

namespace etcdop::api {

// An EtcdQuery: one question about a backup, as `kubectl etcd history` and `diff` ask it.
struct QuerySpec {
  bool is_diff = false;
  BackupSource source;
  std::string key;  // or else every key that starts with `prefix`
  std::string prefix;
  Point from;  // no value means the first point for a history, and the latest for a diff
  Point to;
  std::string cluster;  // for a diff: compare with this EtcdCluster as it is now, and not with `to`
  bool shows_values = false;
  std::string reader_token_hash;
};

// Always returns what could be read; `findings` says whether it can be used.
QuerySpec read_query_spec(const Json& spec, Findings& findings);

}  // namespace etcdop::api
