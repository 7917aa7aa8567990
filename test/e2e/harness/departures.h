#pragma once

#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "e2e/harness/cluster.h"

namespace etcdop::e2e {

// Follows every change to a cluster's pods, to tell in which order they left and how many stayed meanwhile.
//
// A pod stands from when it is first Ready until it is deleted. A probe that a busy machine fails changes nothing.
class Departures {
 public:
  explicit Departures(const Cluster& cluster);

  [[nodiscard]] Names order() const;
  [[nodiscard]] std::size_t fewest_standing() const;

 private:
  void see(const Object& pod, bool gone);

  mutable std::mutex mutex_;
  std::set<std::string> standing_;  // UIDs
  std::size_t fewest_ = 0;
  Names order_;
  std::string error_;

  std::jthread thread_;
};

}  // namespace etcdop::e2e
