#include "base/time.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <condition_variable>
#include <ctime>
#include <limits>

namespace etcdop {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};
constexpr std::array<Unit, 5> kUnits{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};
// What one number can give. A sum of several could overflow.
constexpr Duration kLongest = std::numeric_limits<unsigned>::max() * 24h;

}  // namespace

Time wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

std::string format_time(Time time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::string format_exact_time(Time time) {
  std::string text = format_time(time);
  const auto fraction = (time.time_since_epoch() % 1s).count();
  return fraction <= 0 ? text : text.insert(text.size() - 1, "." + std::to_string(1000 + fraction).substr(1));
}

std::optional<Time> parse_time(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  const int day = parts.tm_mday;
  Time time{std::chrono::seconds(timegm(&parts))};
  if (parts.tm_mday != day) return std::nullopt;  // timegm turns 30 February into March
  if (*rest == '.')
    for (Duration weight = 100ms; std::isdigit(*++rest) != 0; weight /= 10) time += (*rest - '0') * weight;
  rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return time - std::chrono::seconds(parts.tm_gmtoff);
}

std::string format_duration(Duration duration) {
  std::string text;
  for (const auto& [name, length] : kUnits) {
    if (duration < length) continue;
    text += std::to_string(duration / length) + std::string(name);
    duration %= length;
  }
  return text.empty() ? "0s" : text;
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (text.empty()) return std::nullopt;
  Duration total{};
  while (!text.empty()) {
    unsigned count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error != std::errc()) return std::nullopt;
    text = {end, text.end()};
    const auto* unit = std::ranges::find(kUnits, text.substr(0, text.find_first_of("0123456789")), &Unit::name);
    if (unit == kUnits.end()) return std::nullopt;
    total += count * unit->length;
    if (total > kLongest) return std::nullopt;
    text.remove_prefix(unit->name.size());
  }
  return total;
}

Duration backoff(int failures, Duration first, Duration limit) {
  return std::min<Duration>(first * (1L << std::clamp(failures - 1, 0, 20)), limit);
}

bool pause_for(std::chrono::steady_clock::duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace etcdop
