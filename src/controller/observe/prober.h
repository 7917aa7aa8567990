#pragma once

#include <map>
#include <vector>

#include "api/cluster_status.h"
#include "controller/runtime/metrics.h"
#include "etcd/client.h"
#include "plan/model/action.h"

// The I/O of maintenance, for both kinds of cluster.
namespace etcdop::controller {

// Looks into one cluster's databases. It is kept between reconciles, because all but the sizes are costly to ask for.
class Prober {
 public:
  struct Member {
    etcd::Target target;
    etcd::Status status;
    std::int64_t quota = 0;  // that its launcher has given it, if any
  };

  // `members` have just served a read through the quorum. Hashing reads a whole database, so unless etcd has raised
  // the alarm it is done only if `may_hash`.
  plan::DatabaseStatus probe(const etcd::Pool& pool, const std::vector<etcd::Target>& members, bool may_hash, Time now);
  // The same for those that have just given their status.
  plan::DatabaseStatus probe(const etcd::Pool& pool, const std::vector<Member>& answered, bool may_hash, Time now);

 private:
  struct Reading {
    etcd::Gauges gauges;
    Time time;
  };

  void read_alarms(const etcd::Pool& pool, const std::vector<Member>& members, Time now);
  void read_databases(const etcd::Pool& pool, const std::vector<Member>& members, Time now);
  void note_revision(std::int64_t revision, Time now);
  [[nodiscard]] bool comparison_is_due(const std::vector<Member>& members, Time now) const;
  void compare(const etcd::Pool& pool, const std::vector<Member>& members);
  [[nodiscard]] bool frozen() const { return !databases_.raised(plan::Alarm::Kind::Corrupt).empty(); }

  plan::DatabaseStatus databases_;
  std::map<etcd::MemberId, Reading> readings_;
  Time alarms_read_;
  Time compared_;
  bool comparison_failed_ = false;
};

Result<> perform(const etcd::Client& client, const plan::Operation& operation);
// One that outlasts the client's timeout has succeeded in starting.
Result<> perform(const etcd::Client& client, const plan::Defragment& permitted);

// `cluster` has the labels namespace, cluster and kind. Databases of others than `members` are left out.
void export_databases(Metrics& metrics, const Metrics::Labels& cluster, const plan::DatabaseStatus& databases,
                      const std::vector<api::MemberDetails>& members);

}  // namespace etcdop::controller
