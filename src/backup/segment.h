#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "etcd/types.h"

// One object of a change log, before compression and encryption. docs/change-log.md describes the format.
namespace etcdop::backup {

struct Revision {
  std::int64_t number = 0;
  Time time;  // by when it was known to exist, since etcd keeps no times
  std::vector<etcd::Change> changes;
  std::optional<Time> after;  // when it was last known not to; from version 2

  // About how much memory it takes.
  [[nodiscard]] std::int64_t weight() const;
};

// Zero for a lease that had ended when etcd was asked. One that etcd could not be asked about is left out.
using Lifetimes = std::map<etcd::LeaseId, std::chrono::seconds>;

// Granting a lease takes no revision, and neither does the end of one that has no keys. So etcd is asked for its list.
struct LeaseUpdate {
  Time time;
  std::int64_t from_revision = 0;  // the cluster's, before and after it gave the list
  std::int64_t to_revision = 0;
  bool is_whole = false;  // every other lease has ended. Otherwise it has only those that have come or gone
  Lifetimes lifetimes;

  bool operator==(const LeaseUpdate&) const = default;
};

struct Segment {
  std::string timeline;
  Lifetimes lifetimes;              // of the leases that its puts name
  std::vector<Revision> revisions;  // with none left out
  std::vector<LeaseUpdate> lease_updates;

  // A stored one never is.
  [[nodiscard]] bool empty() const { return revisions.empty() && lease_updates.empty(); }
};

std::string encode(const Segment& segment);
// Takes any bytes.
Result<Segment> decode_segment(std::string_view bytes);

}  // namespace etcdop::backup
