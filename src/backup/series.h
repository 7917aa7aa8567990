#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/backup.h"
#include "store/store.h"

// The snapshots that a periodic backup leaves at one path: their names, and which to prune.
namespace etcdop::backup {

struct Entry {
  std::string key;
  std::int64_t revision = 0;
  Time time;
  std::int64_t size = 0;

  bool operator==(const Entry&) const = default;
};

// "<series>_v<revision>_<YYYY-MM-DD-hh:mm:ss>", as coreos/etcd-operator named them.
std::string entry_key(const std::string& series, std::int64_t revision, Time time);
// Those of `objects` that are named exactly so, oldest first. Revisions only break ties, since a restore can lower
// them.
std::vector<Entry> entries_of(const std::string& series, const std::vector<store::Object>& objects);

// Which cluster a snapshot came from. It is kept in the object's labels, which other tools' snapshots lack.
struct Origin {
  std::string cluster_id;  // changes with each restore
  std::string owner;       // the EtcdCluster's UID, if the backup names one

  [[nodiscard]] bool known() const { return !cluster_id.empty(); }
  [[nodiscard]] bool related_to(const Origin& other) const;
};
store::Labels labels_for(const Origin& origin, std::int64_t revision, int minor);
Origin origin_in(const store::Labels& labels);
std::optional<std::int64_t> revision_in(const store::Labels& labels);
// Of the etcd that the snapshot needs, or 0.
int minor_in(const store::Labels& labels);

// The keys to delete now that `newest` has been stored from `origin`. They include neither `newest` nor the last
// snapshot of an unrelated cluster. `origin_of` is asked only about the oldest entries.
Result<std::vector<std::string>> expired(const std::vector<Entry>& entries, const api::Retention& retention,
                                         const Entry& newest, const Origin& origin,
                                         const std::function<Result<Origin>(const std::string& key)>& origin_of);

}  // namespace etcdop::backup
