#pragma once

#include <condition_variable>
#include <list>

#include "fleet/stand_in_members.h"
#include "kube/watcher.h"

namespace etcdop::bench {

// Does for every pod, PVC and PDB what the scheduler, the kubelets and the controllers would. Each pod gets an
// address on loopback.
class StandInKubelet {
 public:
  using Clock = std::chrono::steady_clock;

  StandInKubelet(const kube::Client& kube, StandInMembers& members);

  // Deletes the pod, and returns how long it took until another of its name was created.
  Clock::duration time_replacement(const std::string& ns, const std::string& name);

 private:
  void tend_pod(const Json& pod);
  void note_arrival(const Json& pod);

  kube::Client kube_;
  StandInMembers& members_;
  // These belong to the thread that tends the pods.
  std::map<std::string, std::string> addresses_;  // by UID
  std::set<std::string> ready_;
  int started_ = 0;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::string, std::string> uids_;  // by name
  std::list<kube::Watcher> watchers_;
};

}  // namespace etcdop::bench
