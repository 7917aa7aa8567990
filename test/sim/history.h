#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "sim/faults.h"
#include "sim/user.h"

// A simulator of the world around the real planners. One seed gives one history.
namespace etcdop::sim {

struct Outcome {
  std::string violation;  // empty if every rule held
  std::string steps;      // a line each, if they were asked for
  int reconciles = 0;
  Excuses excuses;
};

// The world, the operator and the user. The safety rules are checked after every step.
class History {
 public:
  // The seed decides the wish, and how things interleave.
  History(std::uint64_t seed, bool tracing);

  // Gives the world a source, and `wish` the wish to follow it.
  void make_standby();
  // Creates the cluster that `wish` asks for, and waits until it is at rest.
  void create();
  // Lets the world and the operator run until `reached`, or for as long as `most`. Tells whether it was.
  bool run_until(const std::function<bool()>& reached, Duration most = 20min);
  // Lets time pass in peace, so that the faults meet a rotation of the CA at any of its stages.
  void approach_rotation();
  void adopt_in_peace();
  // Random faults strike it, and by turns any neighbour.
  void suffer(History* neighbour = nullptr);
  // The cluster must reach its spec.
  void converge();
  // The faults stop. The cluster must reach its spec, and the operator go quiet.
  Outcome finish();

  World world;
  Wish wish;
  Operator controller{world, [this] { meanwhile(); }};
  Faults faults{world, controller, wish};
  std::function<void()> between_calls;  // of the operator

 private:
  [[nodiscard]] bool is_sound() const { return world.violation.empty(); }
  // Then time must not jump, since a pod that holds on needs to hear from the operator.
  [[nodiscard]] bool is_deleting() const { return std::ranges::any_of(world.pods, &Pod::terminating); }
  bool reconcile();
  void suffer_round();
  void meanwhile();
  bool let_world_settle();
  void outlast_promotion();
  void finish_rotation();
  void stay_quiet();

  User user_{world, wish};
  bool suffering_ = false;
  bool idle_ = true;
  int reconciles_ = 0;
};

// A cluster is created, or left by coreos/etcd-operator. Random faults strike it, and stop. Sometimes its manifests are
// applied in a second namespace too, with the same bucket. One seed in ten gives a standby.
Outcome run_history(std::uint64_t seed, bool tracing = false);

}  // namespace etcdop::sim
