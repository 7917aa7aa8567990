#pragma once

#include <chrono>
#include <optional>

#include "launcher/monitor.h"

// Two timeouts that etcd's first start on a volume can run into.
namespace etcdop::launcher {

// Each initial member opens its peer port, asks the others whether it has run before, and only then answers them. Two
// that do so at once wait a second for each other. So each starts this long after the first in the list.
Duration delay_of_bootstrap(const std::string& member, const std::string& initial_cluster);

// A new member proposes its client URLs, and serves once it has applied that entry. If the entry comes within the
// leader's snapshot instead, it waits 7 s before it tries again. A restart takes a fraction of that.
class JoinWatch {
 public:
  explicit JoinWatch(const Monitor& monitor) : monitor_(monitor) {}

  // For every tick from the start on.
  bool needs_restart();

 private:
  using Clock = std::chrono::steady_clock;

  const Monitor& monitor_;
  Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> listed_since_;
};

}  // namespace etcdop::launcher
