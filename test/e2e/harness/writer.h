#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "e2e/harness/cluster.h"

namespace etcdop::e2e {

struct WriterOptions {
  Duration interval = 250ms;
  Duration timeout = 3s;
  // Where to write, asked at the start and after each failure. By default the client Service.
  std::function<etcd::Target()> route;
};

struct Loss {
  std::size_t writes = 0;
  Duration span{};  // from the last write that was kept to the last that was lost
};

struct Write {
  std::string key;
  std::int64_t revision = 0;
  Time time;  // just after it was acknowledged
  Time sent;
};

// Writes a new key again and again, and remembers each write that etcd acknowledged.
class Writer {
 public:
  // Returns once the first writes are acknowledged.
  explicit Writer(Cluster cluster, WriterOptions options = {});

  // Waits until writes go through, then requires every member to hold all that were ever acknowledged.
  void verify() const { verify(cluster_); }
  // The same, for a cluster that is reached in another way by now.
  void verify(const Cluster& cluster) const;
  // Requires them of one member's own copy, which needs no quorum.
  void verify_copy(const etcd::Client& member, bool serializable) const;
  void wait_for_writes() const;
  // After a recovery: forgets the writes that it dropped, which must be the last before it and none from before `safe`.
  // Also requires that no acknowledged write ever had a lower revision than the one before.
  Loss write_off(Time safe);
  // The same after any number of recoveries, whose losses need not be one stretch. Returns how many were lost.
  std::size_t write_off_all_since(Time safe);
  // From now on `verify` only reads.
  void stop();

  [[nodiscard]] std::size_t acknowledged() const;
  // Those writes, in order.
  [[nodiscard]] std::vector<Write> history() const;
  // Empty if no write has failed.
  [[nodiscard]] std::string last_error() const;
  // The longest time between two acknowledgements since the last call.
  Duration take_longest_pause();

 private:
  void write_until(const std::stop_token& stop);
  [[nodiscard]] std::set<std::string> kept_keys() const;

  const Cluster cluster_;
  const WriterOptions options_;
  const std::string prefix_;

  mutable std::mutex mutex_;
  std::map<std::string, std::string> acknowledged_;
  std::vector<Write> history_;
  std::string last_error_;
  Duration longest_pause_{};

  std::jthread thread_;
};

}  // namespace etcdop::e2e
