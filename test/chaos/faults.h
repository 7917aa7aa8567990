#pragma once

#include <functional>
#include <random>

#include "e2e/harness/backup_stores.h"
#include "e2e/harness/cluster.h"

namespace etcdop::chaos {

// One seed gives one series of faults and edits. What they hit still depends on the cluster's timing.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  template <typename List>
  const auto& one_of(const List& list) {
    return list[below(list.size())];
  }

 private:
  std::mt19937_64 engine_;
};

// Strikes the sandbox, and remembers how to put it right.
class Faults {
 public:
  Faults(const e2e::Namespace& ns, e2e::StoreServer& store, Dice& dice) : ns_(ns), store_(store), dice_(dice) {}

  // Pod faults hit `cluster`; the others hit everything.
  void strike(const e2e::Cluster& cluster);
  void edit(const e2e::Cluster& cluster);
  void end_all();

 private:
  void lose_pods(const e2e::Cluster& cluster, std::size_t most, bool gracefully);
  void lose_node(const std::string& fault, const std::string& fix);
  void drain_node();
  void lose_operator();
  void lose_store();
  void freeze_api_server();
  std::string any_node() { return "node" + std::to_string(1 + dice_.below(3)); }

  const e2e::Namespace& ns_;
  e2e::StoreServer& store_;
  Dice& dice_;
  std::vector<std::function<void()>> mends_;
  bool store_is_down_ = false;
  int edits_ = 0;
};

}  // namespace etcdop::chaos
