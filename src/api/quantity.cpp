#include "api/quantity.h"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

namespace etcdop::api {

namespace {

std::optional<std::int64_t> parse_scaled(std::string_view text, double scale) {
  constexpr std::array<std::pair<std::string_view, long double>, 12> kSuffixes{{{"", 1},
                                                                                {"m", 1e-3L},
                                                                                {"k", 1e3},
                                                                                {"M", 1e6},
                                                                                {"G", 1e9},
                                                                                {"T", 1e12},
                                                                                {"P", 1e15},
                                                                                {"Ki", 0x1p10},
                                                                                {"Mi", 0x1p20},
                                                                                {"Gi", 0x1p30},
                                                                                {"Ti", 0x1p40},
                                                                                {"Pi", 0x1p50}}};
  long double number = 0;  // which holds every count of bytes exactly
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  for (const auto& [suffix, factor] : kSuffixes) {
    // Kubernetes keeps thousandths; rounding to them first hides binary noise, as in 1.1 * 1e9.
    const long double scaled = number * factor * scale;
    const long double whole = std::floor(scaled);
    const long double value = whole + std::ceil(std::round((scaled - whole) * 1000) / 1000);
    if (suffix == std::string_view(end, text.end()) && value >= 0 && value < 0x1p62)
      return static_cast<std::int64_t>(value);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_quantity(std::string_view text) { return parse_scaled(text, 1); }

std::optional<std::int64_t> parse_thousandths(std::string_view text) { return parse_scaled(text, 1000); }

std::string format_quantity(std::int64_t bytes) {
  const char* unit = "";
  for (const char* larger : {"Ki", "Mi", "Gi", "Ti"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger;
  }
  return std::to_string(bytes) + unit;
}

}  // namespace etcdop::api
