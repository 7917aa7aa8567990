#pragma once

#include <cstdint>
#include <iterator>

namespace etcdop::sim {

// The standard's distributions differ between libraries, and a seed must give the same history everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) { state_ = next(); }

  // SplitMix64, which is cheap to seed and to copy.
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  int between(int least, int most) { return least + static_cast<int>(next() % (most - least + 1)); }
  bool percent(int chance) { return chance >= 100 || (chance > 0 && between(0, 99) < chance); }
  auto& pick(auto& choices) { return *std::next(std::begin(choices), next() % std::size(choices)); }

 private:
  std::uint64_t state_;
};

}  // namespace etcdop::sim
