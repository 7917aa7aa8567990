#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

// One line an entry on standard error: `time=… level=info msg="…" key=value …`.
namespace etcdop::log {

using Fields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// "debug", "info", "warning" (or "warn") or "error".
Result<> set_level(const std::string& level);

void debug(std::string_view message, Fields fields = {});
void info(std::string_view message, Fields fields = {});
void warning(std::string_view message, Fields fields = {});
void error(std::string_view message, Fields fields = {});

}  // namespace etcdop::log
