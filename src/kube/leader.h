#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include "kube/client.h"
#include "kube/events.h"

namespace etcdop::kube {

// Competes for an Endpoints lock, as coreos/etcd-operator does, so that the two also keep each other out.
// It runs on a thread of its own from construction. Destruction releases the lock: stop acting first.
class LeaderElection {
 public:
  struct Options {
    std::string ns;
    std::string name;
    std::string identity;  // the pod's name
    Duration lease = 15s;
    Duration renew_deadline = 10s;
    Duration retry = 2s;
  };

  // Called on the election's thread, so they must return at once. Any may be left out.
  struct Handlers {
    std::function<void()> won;
    // The election is over: the process should end.
    std::function<void()> lost;
  };

  // `events` must outlive the election.
  LeaderElection(Client client, EventRecorder& events, Options options, Handlers handlers);

  // False from the instant that the renew deadline passes, even if the election's thread is held up.
  [[nodiscard]] bool holds() const;

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop);
  bool acquire(const std::stop_token& stop);
  void keep(const std::stop_token& stop);
  Result<bool> claim(const Client& client);
  Result<bool> claim(const Client& client, Result<Json> lock);
  Result<> release();

  Client client_;
  EventRecorder& events_;
  Options options_;
  Handlers handlers_;
  std::string lock_uid_;
  std::string written_lock_;
  std::string seen_record_;
  Clock::time_point seen_at_;
  std::atomic<Clock::time_point> held_until_;
  std::jthread thread_;  // last, so that it stops before the rest is destroyed
};

}  // namespace etcdop::kube
