#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "controller/runtime/work_queue.h"
#include "plan/model/observed.h"

namespace etcdop::controller {

// In a large fleet a cluster's health checks are minutes apart. In between, this asks only its launchers, which check
// their own etcd. That takes no Secret and no handshake. It judges nothing: any trouble wakes a reconcile, and so does
// a database that has used a quarter of the room that it had.
class Pulses {
 public:
  Pulses(std::function<void(const Key&)> wake, std::string own_namespace);

  // Whether all its launchers can tell. Not before etcd 3.5, or if one is of an earlier release.
  static bool cover(const plan::Observed& observed);

  // For a cluster whose next reconcile comes after `rest`. It takes the place of any earlier call.
  void take(const Key& cluster, const plan::Observed& observed, Duration rest);
  void forget(const Key& cluster);

 private:
  struct Launcher {
    std::string address;
    std::string pod_uid;
    bool was_well = false;
    std::int64_t most_in_use = INT64_MAX;  // of its database
  };

  std::optional<Duration> check(const Key& cluster);

  std::function<void(const Key&)> wake_;
  std::mutex mutex_;
  std::map<Key, std::vector<Launcher>> launchers_;
  WorkQueue queue_;  // last, so that it stops first
};

}  // namespace etcdop::controller
