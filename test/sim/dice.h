#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace etcdop::sim {

// The standard's distributions differ between libraries, and a seed must give the same history everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  int between(int least, int most) { return least + static_cast<int>(next() % (most - least + 1)); }
  bool percent(int chance) { return chance >= 100 || between(0, 99) < chance; }
  auto& pick(auto& choices) { return *std::next(std::begin(choices), next() % std::size(choices)); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace etcdop::sim
