#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "protocol/launcher.h"

namespace etcdop::bench {

// What the launchers and the etcd of a whole fleet would answer. They hold no data, their membership never changes,
// and any password will do. Safe to share between threads.
class StandInMembers {
 public:
  struct Pod {
    std::string uid;
    std::string namespace_name;
    std::string cluster;
    std::string peer_url;
    std::string server_secret;  // empty without TLS
    protocol::EtcdCommand command;
    protocol::LauncherConfig config;
    std::uint64_t config_hash = 0;
  };
  struct Reply {
    std::optional<std::string> message;
    std::string error;
    bool stays_open = false;
  };
  enum class Fault { Alarm, HungMember };

  explicit StandInMembers(std::string snapshot) : snapshot_(std::move(snapshot)) {}

  // Takes up the pod's launcher config, and returns whether its etcd runs.
  bool run(const std::string& address, const Pod& pod);
  void stop(const std::string& address);
  // From now on the cluster's members accept connections and say nothing.
  void cut_off(const std::string& cluster);
  // Its pods stay Ready, and its launchers see the fault as late as real ones can.
  void strike(const std::string& cluster, Fault fault);
  void mend_all();

  [[nodiscard]] std::optional<Pod> pod_at(const std::string& address) const;
  [[nodiscard]] bool answers(const std::string& address) const;
  [[nodiscard]] std::string http_answer(const std::string& address, const std::string& path) const;
  // `host` is the member's address, or under TLS its name.
  Reply grpc_answer(const std::string& host, const std::string& method, bool has_token);

  // The clusters whose members have been listed since `forget_visits`.
  [[nodiscard]] std::size_t visited() const;
  void forget_visits();

 private:
  [[nodiscard]] std::optional<std::pair<Fault, Time>> fault_of(const Pod& pod) const;
  Reply serve(const Pod& pod, const std::string& method);

  const std::string snapshot_;
  mutable std::mutex mutex_;
  std::map<std::string, Pod> pods_;                     // by address
  std::map<std::string, std::string> addresses_;        // by host name
  std::map<std::string, std::string> initial_members_;  // by peer URL, once that member has been granted its start
  std::map<std::string, std::pair<Fault, Time>> faults_;
  std::set<std::string> cut_off_;
  std::set<std::string> with_auth_;
  std::set<std::string> visited_;
};

}  // namespace etcdop::bench
