#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace etcdop {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

// The wall clock. Pure code never calls this: it is handed the time.
Time wall_time();

// RFC 3339 in UTC, to the second, as Kubernetes writes it.
std::string format_time(Time time);
// The same with milliseconds, if it has any.
std::string format_exact_time(Time time);
// RFC 3339, with any fraction and offset.
std::optional<Time> parse_time(std::string_view text);

// Whole numbers with the units d, h, m, s and ms, such as "90d" or "1h30m".
std::string format_duration(Duration duration);
std::optional<Duration> parse_duration(std::string_view text);

// `first`, doubled for each failure after the first, up to `limit`.
Duration backoff(int failures, Duration first, Duration limit);

// Sleeps, and returns false at once if `stop` is requested.
bool pause_for(std::chrono::steady_clock::duration duration, const std::stop_token& stop);

}  // namespace etcdop
