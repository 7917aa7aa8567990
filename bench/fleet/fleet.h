#pragma once

#include <set>

#include "fleet/api_server.h"
#include "fleet/stand_in_kubelet.h"
#include "fleet/stand_in_ports.h"

namespace etcdop::bench {

// The real operator and a real API server, with stand-ins for the kubelets and for etcd.
class Fleet {
 public:
  struct Rest {
    double share_of_core = 0;
    double writes = 0;
    double backup_checks = 0;  // writes of an EtcdBackup's status, which are not among `writes`
    double mebibytes = 0;      // the most
  };

  // Returns once all have settled. Unless it is `plain`, all have TLS and auth, and one in five a change log.
  Fleet(int size, bool plain);

  [[nodiscard]] Rest rest() const;
  // Of the clusters that are never cut off.
  double milliseconds_to_replace_pods();
  // Of the slowest of twenty clusters.
  double seconds_to_notice(StandInMembers::Fault fault);
  double seconds_to_restart();
  // After a restart, at which a certificate of every cluster is due.
  double renewals_per_second();

  [[nodiscard]] int unreachable() const { return size_ / 10; }
  void cut_off();

 private:
  void create_cluster(int index);
  void create_change_log(int index);
  void start_operator();
  void stop_operator();
  void note(const Json& json);
  [[nodiscard]] int settled() const;
  void wait_until_at_most(int unsettled, int of) const;
  void wait_until_logs_stream() const;

  const int size_;
  const bool plain_;
  const ApiServer api_;
  const e2e::StoreServer minio_{e2e::StoreServer::Kind::Minio, e2e::StoreServer::Transport::Plain};
  StandInMembers members_;
  const std::shared_ptr<void> ports_ = serve(members_, api_.client());
  StandInKubelet kubelet_{api_.client(), members_};
  std::optional<e2e::Process> operator_;
  int process_ = 0;
  bool cut_ = false;

  mutable std::mutex mutex_;
  std::set<std::string> settled_;
  std::string last_unsettled_;
  const kube::Watcher watcher_;
};

}  // namespace etcdop::bench
