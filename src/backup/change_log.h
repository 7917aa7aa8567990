#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backup/series.h"

// The objects that a continuous backup keeps beside its series of snapshots. Their names alone say what can be
// restored. docs/change-log.md describes the layout.
namespace etcdop::backup {

inline constexpr int kLayoutVersion = 2;

// An entry of the index: a snapshot that replay can start from, and the folder that the log went on in after it.
struct Base {
  std::string timeline;
  std::int64_t folder = 0;    // the first revision in it, which is past `revision`
  std::int64_t revision = 0;  // exactly, where the snapshot's own name may say less
  Time time;                  // by which the cluster had reached that
  std::string snapshot;
  bool present = true;  // whether the snapshot is still there
  int version = kLayoutVersion;

  bool operator==(const Base&) const = default;
};

// An unbroken run of one cluster's revisions.
struct Timeline {
  std::string name;
  std::vector<Base> bases;  // oldest first, and at least one

  [[nodiscard]] std::uint64_t cluster_id() const;
  // Null if no snapshot is left.
  [[nodiscard]] const Base* oldest_present() const;
};

// A segment, as a listing shows it.
struct Span {
  std::string key;
  std::int64_t first = 0;
  std::int64_t last = 0;
  Time time;  // of the last revision or lease update
  std::int64_t size = 0;
  std::optional<Time> complete_to;  // no write that was acknowledged before this comes after `last`; from version 2

  bool operator==(const Span&) const = default;
  // It lies between the revisions `last` and `first`.
  [[nodiscard]] bool has_only_leases() const { return first == last + 1; }
};

class LogNames {
 public:
  explicit LogNames(std::string series) : series_(std::move(series)) {}

  [[nodiscard]] std::string index() const { return series_ + "_log/index/"; }
  [[nodiscard]] std::string folders(const std::string& timeline) const { return series_ + "_log/" + timeline + "/"; }
  [[nodiscard]] std::string folder(const std::string& timeline, std::int64_t first) const;
  [[nodiscard]] std::string replayed() const { return series_ + "_log/replayed/"; }

  [[nodiscard]] std::string key_of(const Base& base) const;
  [[nodiscard]] std::string replayed_key(std::int64_t revision, Time now) const;
  // When a replayed state was stored, if `key` is one's.
  [[nodiscard]] std::optional<Time> replayed_at(const std::string& key) const;

  // Oldest first. Their order is in their names, and owes nothing to clocks or to when a segment arrived.
  [[nodiscard]] Result<std::vector<Timeline>> timelines(const std::vector<store::Object>& index,
                                                        const std::vector<Entry>& snapshots) const;

 private:
  [[nodiscard]] std::optional<Base> parse_base(const std::string& key) const;

  std::string series_;
};

// A name that comes after all of `existing`.
std::string next_timeline(const std::vector<Timeline>& existing, std::uint64_t cluster_id, Time now);

std::string segment_key(const std::string& folder, const Span& span);
// What the keys of the segments that begin with this revision start with.
std::string segment_prefix(const std::string& folder, std::int64_t first);
// A pattern for the segment that should hold these revisions.
std::string segment_pattern(const std::string& folder, std::int64_t first, std::int64_t last);
// In order of their first revisions. They may overlap, since an upload that was given up can still arrive.
std::vector<Span> spans_of(const std::string& folder, const std::vector<store::Object>& objects);

// What a restore of the latest state would have to fetch and apply after its snapshot.
struct ReplayCost {
  std::int64_t segments = 0;
  std::int64_t revisions = 0;
  std::int64_t bytes = 0;

  // Each limit is about a second's work, or else about what the snapshot itself takes to restore.
  [[nodiscard]] bool calls_for_snapshot(std::int64_t database_size) const;
};

}  // namespace etcdop::backup
