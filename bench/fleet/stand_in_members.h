#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "protocol/launcher.h"

namespace etcdop::bench {

// What the launchers and the etcd of a whole fleet would answer. They hold no data, and their membership never
// changes. Safe to share between threads.
class StandInMembers {
 public:
  struct Pod {
    std::string uid;
    std::string cluster;
    std::string peer_url;
    protocol::EtcdCommand command;
    std::string config;
  };

  // Takes up the pod's launcher config, and returns whether its etcd runs.
  bool run(const std::string& address, const Pod& pod);
  void stop(const std::string& address);
  // From now on the cluster's members accept connections and say nothing.
  void cut_off(const std::string& cluster);

  [[nodiscard]] bool answers(const std::string& address) const;
  [[nodiscard]] std::string http_answer(const std::string& address, const std::string& path) const;
  // Nothing for a call that they do not imitate.
  std::optional<std::string> grpc_answer(const std::string& address, const std::string& method);

  // The clusters whose members have been listed since `forget_visits`.
  [[nodiscard]] std::size_t visited() const;
  void forget_visits();

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Pod> pods_;                     // by address
  std::map<std::string, std::string> initial_members_;  // by peer URL, once that member has been granted its start
  std::set<std::string> cut_off_;
  std::set<std::string> visited_;
};

}  // namespace etcdop::bench
