#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/plan.h"

// A simulator of the world around the real planner. One seed gives one history: a cluster is created, faults strike
// it, the faults stop, and it must reach its spec and go quiet. The safety rules are checked after every step.
namespace etcdop::sim {

struct Outcome {
  std::string violation;  // empty if every rule held
  std::string steps;      // a line each, if they were asked for
  int reconciles = 0;
  bool needed_restore = false;  // the faults destroyed a majority's data
  bool recovered = false;       // from a survivor or a backup
  int steps_of_recovery = 0;
};

// What happens at one step of a recovery.
enum class Interruption { OperatorKilled, OldMembersReturn };

// A settled cluster under `Automatic` loses a majority, and nothing else goes wrong but `what`, at step `at`.
Outcome run_recovery(std::uint64_t seed, Interruption what, int at, bool tracing = false);

// From this seed on, every fourth history starts from a cluster that coreos/etcd-operator has made.
inline constexpr std::uint64_t kFirstAdoption = 1'000'000;
constexpr bool starts_from_legacy(std::uint64_t seed) { return seed >= kFirstAdoption && seed % 4 == 0; }

Outcome run_history(std::uint64_t seed, std::optional<plan::Safeguard> switched_off = {}, bool tracing = false);

}  // namespace etcdop::sim
