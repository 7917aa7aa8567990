#pragma once

#include <map>
#include <mutex>

#include "kube/client.h"
#include "plan/model/observed.h"

// What Nodes, PersistentVolumes and events add to an observation. The first two take a ClusterRole. Without it they add
// nothing, so the operator asks where it would have known.
namespace etcdop::controller {

// Safe to share between threads.
class Zones {
 public:
  // Empty for a node that is in no zone, and no value if it cannot be read.
  std::optional<std::string> of_node(const kube::Client& kube, const std::string& node, Time now);

 private:
  std::mutex mutex_;
  std::map<std::string, std::optional<std::string>> zones_;
  Time cleared_;
};

// For one cluster. It reads only for pods that are stuck, and keeps that for a few seconds.
class Surroundings {
 public:
  void explain(const kube::Client& kube, plan::Observed& observed, Time now);

 private:
  struct Finding {
    std::string pod_problem;
    std::string pvc_problem;
    std::optional<Time> stranded_since;
  };

  std::map<std::string, Finding> findings_;  // by a pod's UID
  Time read_;
};

}  // namespace etcdop::controller
