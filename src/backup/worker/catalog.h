#pragma once

#include "backup/change_log.h"
#include "backup/worker/work.h"

// What a path holds, of every cluster that has written to it. It is read from listings and labels alone.
namespace etcdop::backup {

struct Catalog {
  std::vector<Entry> snapshots;  // by the times in their names
  std::vector<Timeline> timelines;

  // What there is of one epoch, with its latest snapshot last.
  [[nodiscard]] Catalog of_epoch(std::uint64_t cluster_id) const;
  // What there is of an epoch and of those that it descends from, with its own timelines last.
  [[nodiscard]] Catalog of_line(const Lineage& head) const;
};

Result<Catalog> read_catalog(const Work& work);
Result<std::vector<Span>> list_segments(const Work& work, const std::string& folder);

// By the times at which they end.
Result<std::vector<StoredEpoch>> epochs_in(const Work& work, const Catalog& catalog);
// For a timeline that has a snapshot left.
Result<api::Extent> extent_of(const Work& work, const Timeline& timeline);

}  // namespace etcdop::backup
