#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/time.h"

// Two timeouts that etcd's first start on a volume can run into.
namespace etcdop::launcher {

// Each initial member opens its peer port, asks the others whether it has run before, and only then answers them. Two
// that do so at once wait a second for each other. So each starts this long after the first in the list.
Duration delay_of_bootstrap(const std::string& member, const std::string& initial_cluster);

// A new member proposes its client URLs, and serves once it has applied that entry. If the entry comes within the
// leader's snapshot instead, it waits 7 s before it tries again. A restart takes a fraction of that.
class JoinWatch {
 public:
  // For every tick until etcd answers, with the time since it started. `is_listed` asks the others for its URLs.
  bool needs_restart(Duration age, const std::function<bool()>& is_listed);

 private:
  std::optional<Duration> listed_at_;
};

}  // namespace etcdop::launcher
