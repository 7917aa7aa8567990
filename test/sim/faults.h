#pragma once

#include <vector>

#include "sim/operator.h"
#include "sim/wish.h"

namespace etcdop::sim {

// All that goes wrong in one history. Each history has only a few kinds of fault, since with all of them at once most
// clusters would be lost before anything subtle could happen.
class Faults {
 public:
  Faults(World& world, Operator& controller, Wish& wish);

  // For a cluster that shares its backup's path.
  void add_those_of_lineage();
  // For one that has a source.
  void add_those_of_standby();
  void toggle_standby();
  void inject_one();
  // A drain keeps trying, so it is called between any two of the operator's calls.
  void press_drain();
  // Nodes return, the operator recovers, and the user fixes the spec.
  void stop();
  // A majority loses its data, or its nodes. There may be no survivor.
  void destroy_majority();
  void unplug_majority();

 private:
  struct Kind {
    void (Faults::*inject)();
    int percent;  // of histories that have it
  };

  Pod* random_pod();
  void edit();

  void resize();
  void change_version();
  void change_pod();
  void change_storage();
  void change_tls();
  void change_certificates();
  void toggle_flaw();
  void toggle_hibernation();
  void toggle_pause();
  void reapply();
  void lose_state();
  void apply_old_copy();
  void restore();
  void restore_latest();

  void toggle_drain();
  void delete_pods();
  void end_pod();
  void kill_container();
  void toggle_proxies();
  void toggle_node();
  void lose_node();
  void spoil_volume();
  void delete_pvc();
  void toggle_store();
  void spoil_object();
  void lose_backup();
  void misdate_backup();
  void share_store();

  void toggle_source();
  void break_source_log();
  void change_source();
  void write_past_the_fence();

  void toggle_crashes();
  void toggle_worker_deaths();
  void toggle_timeouts();
  void toggle_outage();
  void toggle_stale_cache();

  World& world_;
  Operator& operator_;
  Wish& wish_;
  std::vector<void (Faults::*)()> kinds_;
  bool draining_ = false;
  bool only_drained_ = true;
  std::optional<plan::ClusterState> exported_;
};

}  // namespace etcdop::sim
