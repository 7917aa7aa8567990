#pragma once

#include <functional>
#include <thread>

#include "chaos/dice.h"
#include "e2e/harness/backup_stores.h"
#include "e2e/harness/cluster.h"

namespace etcdop::chaos {

// Strikes the sandbox, and remembers how to put it right.
class Faults {
 public:
  Faults(const e2e::Namespace& ns, e2e::StoreServer& store, Dice& dice) : ns_(ns), store_(store), dice_(dice) {}

  // Pod faults hit `cluster`; the others hit everything.
  void strike(const e2e::Cluster& cluster);
  // Deletes one object that starts with `prefix`, for good. Says whether it could.
  bool lose_object(const std::string& prefix);
  void end_all();

 private:
  void lose_pods(const e2e::Cluster& cluster, std::size_t most, bool gracefully);
  void lose_node(const std::string& fault, const std::string& fix);
  void drain_node();
  void lose_operator();
  void lose_store();
  void slow_store();
  void fill_disk(const e2e::Cluster& cluster);
  void freeze_api_server();
  std::string any_node() { return "node" + std::to_string(1 + dice_.below(3)); }

  const e2e::Namespace& ns_;
  e2e::StoreServer& store_;
  Dice& dice_;
  std::vector<std::function<void()>> mends_;
  bool store_is_struck_ = false;
};

}  // namespace etcdop::chaos
