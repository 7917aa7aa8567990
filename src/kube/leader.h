#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include "kube/client.h"
#include "kube/events.h"
#include "kube/lock.h"

namespace etcdop::kube {

// Competes for a Lease, and for the Endpoints of that name, which older operators go by. It takes each of the two that
// its Role lets it write, and yields to the holder of any that it can read.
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

  Client client_;
  EventRecorder& events_;
  Options options_;
  Handlers handlers_;
  struct Candidacy {
    Lock lock;
    bool may_read = true;
    bool may_write = true;
  };
  std::array<Candidacy, 2> locks_;
  std::atomic<Clock::time_point> held_until_;
  std::jthread thread_;  // last, so that it stops before the rest is destroyed
};

}  // namespace etcdop::kube
