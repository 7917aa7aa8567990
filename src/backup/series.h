#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/backup.h"
#include "protocol/lineage.h"
#include "store/store.h"

// The snapshots that backups leave at one path: their names and labels, their order, and which to prune.
namespace etcdop::backup {

// What a snapshot's labels say. Other tools' snapshots have none.
struct Description {
  protocol::Lineage lineage;
  std::int64_t revision = 0;
  int minor = 0;       // of the etcd that it needs
  std::string backup;  // the EtcdBackup that stored it
  std::string auth;    // differs once users, roles or auth itself have changed

  bool operator==(const Description&) const = default;
};
store::Labels labels_for(const Description& description);
Description description_in(const store::Labels& labels);

struct Entry {
  std::string key;
  std::int64_t revision = 0;
  Time time;
  std::int64_t size = 0;
  // These two come from its labels.
  protocol::Lineage lineage;
  std::string backup;

  bool operator==(const Entry&) const = default;
};

// "<series>_v<revision>_<YYYY-MM-DD-hh:mm:ss>", as coreos/etcd-operator named them.
std::string entry_key(const std::string& series, std::int64_t revision, Time time);
// Those of `objects` that are named exactly so, by the times in their names.
std::vector<Entry> entries_of(const std::string& series, const std::vector<store::Object>& objects);

// Whether `one` holds an earlier state than `other`, which has the same cluster ID.
bool precedes(const Entry& one, const Entry& other, Time now);

// The keys to delete now that `newest` has been stored. They are all of its own cluster's past, and include none that
// one of the EtcdBackups `others` has stored.
std::vector<std::string> expired(const std::vector<Entry>& entries, const api::Retention& retention,
                                 const Entry& newest, const std::vector<std::string>& others);

}  // namespace etcdop::backup
