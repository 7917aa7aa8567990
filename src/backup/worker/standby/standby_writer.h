#pragma once

#include "backup/worker/replayer.h"
#include "backup/worker/standby/standby_leases.h"
#include "backup/worker/work.h"

namespace etcdop::backup {

// The one client that may write to a standby. It keeps nothing of its own: the standby's revision says where to go on.
// Its failures are Corrupt if the standby differs from its source, and are never Expired.
class StandbyWriter {
 public:
  static Result<std::unique_ptr<StandbyWriter>> open(const etcd::Pool& pool, const Mirror& job, Reporter report,
                                                     std::stop_token stop);
  StandbyWriter(const etcd::Client& standby, std::int64_t revision, StandbyLeases leases, const Mirror& job,
                Reporter report, std::stop_token stop);

  [[nodiscard]] std::int64_t revision() const { return state.revision; }
  // Of the revision that it was opened at. Empty if they are not known.
  [[nodiscard]] const std::vector<etcd::Change>& first_changes() const { return first_changes_; }
  // Of the last lease update.
  [[nodiscard]] Time leases_as_of() const { return leases_as_of_; }

  // Passes over what the standby has already.
  Result<> apply(Segment segment);
  // Takes the users and roles from `snapshot`, unless it has those of `version` already.
  Result<> follow_accounts(const std::string& version, const Source& snapshot);
  void report();

  StandbyState state;

 private:
  Result<> write(Segment& segment);
  Result<> compare_with_first(const Revision& logged) const;
  Result<> store_accounts(const std::string& version, const Source& snapshot);
  void note_progress();

  etcd::Client client_;
  const Mirror& job_;
  Reporter report_;
  std::stop_token stop_;
  const std::int64_t first_revision_;
  std::vector<etcd::Change> first_changes_;
  StandbyLeases leases_;
  Replayer replayer_;
  Time leases_as_of_;
  std::string accounts_version_;
  Time reported_;
};

}  // namespace etcdop::backup
