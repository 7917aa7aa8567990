#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace etcdop::api {

// An etcd release: 3.<minor>.<patch>. api/releases.h says what each can do.
struct Version {
  int minor = 0;
  int patch = 0;
  std::string suffix;  // such as "-rc.1"

  auto operator<=>(const Version&) const = default;

  [[nodiscard]] std::string text() const;
};

// "3.6.18" or "v3.6.18".
std::optional<Version> parse_version(std::string_view text);
// For what etcd itself has said or written. Other text gives 3.0.0, which has no feature.
inline Version version_in(std::string_view text) { return parse_version(text).value_or(Version{}); }

// For base/codec.h.
inline std::string text_form(const Version& version) { return version.text(); }
inline void read_text_form(std::string_view text, Version& version) { version = version_in(text); }

}  // namespace etcdop::api
