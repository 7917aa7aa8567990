#pragma once

namespace etcdop {

// For std::visit: one function for each alternative.
template <typename... Functions>
struct Overloaded : Functions... {
  using Functions::operator()...;
};

}  // namespace etcdop
