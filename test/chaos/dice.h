#pragma once

#include <random>

namespace etcdop::chaos {

// One seed gives one series of faults and edits. What they hit still depends on the cluster's timing.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  auto& one_of(auto& list) { return list[below(list.size())]; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace etcdop::chaos
