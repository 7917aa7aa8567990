#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace etcdop::api {

// An etcd release: 3.<minor>.<patch>.
struct Version {
  int minor = 0;
  int patch = 0;
  std::string suffix;  // such as "-rc.1"

  auto operator<=>(const Version&) const = default;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool has_learners() const { return minor >= 4; }
  [[nodiscard]] bool can_move_leader() const { return minor >= 3; }
  [[nodiscard]] bool reloads_certificates() const { return minor >= 3; }
};

// "3.5.16" or "v3.5.16".
std::optional<Version> parse_version(std::string_view text);

}  // namespace etcdop::api
