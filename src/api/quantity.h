#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace etcdop::api {

// A Kubernetes quantity such as "1.5Gi", "500M" or "1e9", rounded up to a whole number.
std::optional<std::int64_t> parse_quantity(std::string_view text);
// The same in thousandths, as for processors.
std::optional<std::int64_t> parse_thousandths(std::string_view text);
// In the largest binary unit that is exact.
std::string format_quantity(std::int64_t bytes);

}  // namespace etcdop::api
