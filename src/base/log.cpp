#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

namespace etcdop::log {
namespace {

spdlog::logger& logger() {
  // Never destroyed: threads may still log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

std::string quoted_if_needed(std::string_view value) {
  const bool plain = !value.empty() && value.find_first_of(" \"=\\\r\n\t") == std::string_view::npos;
  return plain ? std::string(value) : fmt::format("{:?}", value);
}

void write(spdlog::level::level_enum level, std::string_view message, Fields fields) {
  if (!logger().should_log(level)) return;
  std::string line = "msg=" + quoted_if_needed(message);
  for (const auto& [key, value] : fields) line += fmt::format(" {}={}", key, quoted_if_needed(value));
  logger().log(level, line);
}

}  // namespace

Result<> set_level(const std::string& level) {
  const auto parsed = spdlog::level::from_str(level);
  if (parsed == spdlog::level::off)
    return fail(Code::Invalid, "unknown log level \"" + level + "\": use debug, info, warning or error");
  logger().set_level(parsed);
  return {};
}

void debug(std::string_view message, Fields fields) { write(spdlog::level::debug, message, fields); }
void info(std::string_view message, Fields fields) { write(spdlog::level::info, message, fields); }
void warning(std::string_view message, Fields fields) { write(spdlog::level::warn, message, fields); }
void error(std::string_view message, Fields fields) { write(spdlog::level::err, message, fields); }

}  // namespace etcdop::log
