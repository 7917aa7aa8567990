#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace etcdop {

// Zero if it is missing. Prometheus' text format has only floating-point numbers, such as 2.147483648e+09.
inline std::int64_t gauge_in(const std::string& metrics, const std::string& name) {
  const std::size_t line = metrics.find("\n" + name + " ");
  if (line == std::string::npos) return 0;
  const double value = std::strtod(&metrics[line + name.size() + 2], nullptr);
  return value > 0 && value < 1e18 ? static_cast<std::int64_t>(value) : 0;
}

}  // namespace etcdop
