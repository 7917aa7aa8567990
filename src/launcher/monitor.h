#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "http/http.h"
#include "launcher/setup.h"

namespace etcdop::launcher {

// Finds out, on threads of its own, whether etcd should get traffic.
//
// For that it reads /metrics and not /health, which fails under a NOSPACE alarm, when clients are needed to delete
// keys, and passes on a learner, which serves no one. What /health says only tells the operator when to look.
class Monitor {
 public:
  struct Findings {
    bool answering = false;
    bool voter_with_leader = false;
    std::uint64_t cluster_id = 0;  // 0 if not known
    std::string unresolved_host;
    bool defragmenting = false;
    std::vector<std::string> voters;  // until it answers as a voter
    bool fails_health = false;
    std::int64_t db_size_in_use = 0;
  };

  explicit Monitor(const Setup& setup);

  void etcd_started();
  void etcd_stopped();
  [[nodiscard]] Findings findings() const;
  [[nodiscard]] bool asks_health() const;
  // Asks etcd now.
  [[nodiscard]] bool is_listed_with_client_urls() const;

 private:
  void watch_etcd(const std::stop_token& stop);
  void watch_health(const std::stop_token& stop);
  [[nodiscard]] std::optional<http::Reply> ask_etcd(const std::string& path, std::chrono::seconds timeout) const;
  [[nodiscard]] std::optional<http::Reply> ask_peer_port(std::chrono::seconds timeout) const;
  void watch_dns(const std::stop_token& stop);
  std::optional<std::vector<std::string>> list_voters(std::uint64_t& cluster_id) const;

  const Setup& setup_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  int run_ = 0;  // odd while etcd runs
  Findings findings_;
  std::jthread etcd_thread_;
  std::jthread health_thread_;
  std::jthread dns_thread_;
};

}  // namespace etcdop::launcher
