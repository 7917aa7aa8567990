#pragma once

#include <functional>

#include "sim/actions.h"
#include "sim/backup.h"
#include "sim/restore.h"
#include "sim/safety.h"
#include "sim/standby.h"
#include "sim/tasks.h"

namespace etcdop::sim {

// What is wrong with the operator for now.
struct Handicaps {
  int crash_percent = 0;    // before each call
  int timeout_percent = 0;  // of calls; half of those are carried out all the same
  bool stopped = false;
  bool cut_off_from_etcd = false;
  // Its watches have lost their events, so the cache stays as it was.
  bool stale_object = false;
  bool stale_pods = false;

  [[nodiscard]] bool hinder_probes() const { return timeout_percent > 0 || cut_off_from_etcd; }
};

// The shell around the real planner: observe, plan, act.
class Operator {
 public:
  // `meanwhile` is called between any two calls, and lets the world move on.
  Operator(World& world, std::function<void()> meanwhile) : world_(world), meanwhile_(std::move(meanwhile)) {}

  // Tells whether it changed anything.
  bool reconcile();
  void fill_cache();
  // It forgets all that it knew, and in a new pod it has a new disk.
  void crash(bool in_new_pod);

  plan::Settings settings;
  Handicaps handicaps;
  bool stores_as_text = false;  // slow, so only some histories do

 private:
  void read_object(plan::Observed& observed);
  void read_pdb(plan::Observed& observed) const;
  void read_pods(plan::Observed& observed) const;

  [[nodiscard]] bool is_admitted(const plan::Pod& seen, const Pod& pod) const;
  bool can_ask_etcd(const plan::Pod& seen, const Pod& pod);
  void probe(plan::Observed& observed);
  std::optional<plan::Plan> plan_from_cache();
  plan::Observed observe(const std::function<void()>& meanwhile);
  bool reconcile_cluster();
  bool attempt(const plan::Step& step);

  World& world_;
  std::function<void()> meanwhile_;
  std::optional<plan::Observed> cache_;
  Precondition cached_object_;
  std::vector<Certificate> identities_;
  TaskRunner task_runner_;
  Mirror mirror_;
  BackupController backups_{world_};
  RestoreController restores_{world_};

  // Of the reconcile under way.
  Precondition object_;
  Premises premises_;
  bool crashed_ = false;
  bool acted_ = false;
};

}  // namespace etcdop::sim
