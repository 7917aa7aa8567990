#include "api/version.h"

#include "base/text.h"

namespace etcdop::api {

std::string Version::text() const { return "3." + std::to_string(minor) + "." + std::to_string(patch) + suffix; }

std::optional<Version> parse_version(std::string_view text) {
  text = trim(text);
  if (text.starts_with('v')) text.remove_prefix(1);
  const std::string_view numbers = text.substr(0, text.find_first_of("-+"));
  const auto parts = split(numbers, '.');
  if (parts.size() != 3 || parts[0] != "3" || parts[1].size() > 3 || parts[2].size() > 4) return std::nullopt;
  const auto minor = parse_integer(parts[1]);
  const auto patch = parse_integer(parts[2]);
  if (!minor || !patch) return std::nullopt;
  return Version{static_cast<int>(*minor), static_cast<int>(*patch), std::string(text.substr(numbers.size()))};
}

}  // namespace etcdop::api
