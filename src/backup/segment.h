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

struct Segment {
  std::string timeline;
  Lifetimes lifetimes;              // of the leases that its puts name
  std::vector<Revision> revisions;  // at least one, with none left out
};

std::string encode(const Segment& segment);
// Takes any bytes.
Result<Segment> decode_segment(std::string_view bytes);

}  // namespace etcdop::backup
