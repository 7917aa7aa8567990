#pragma once

#include <random>
#include <string>

#include "base/json_fwd.h"

namespace etcdop::fuzz {

class Mutator {
 public:
  explicit Mutator(std::uint64_t seed) : dice_(seed) {}

  std::size_t below(std::size_t limit) { return dice_() % limit; }
  auto one_of(const auto& list) { return list[below(list.size())]; }
  void change(std::string& bytes);
  void change(Json& json);

 private:
  std::mt19937_64 dice_;
};

}  // namespace etcdop::fuzz
