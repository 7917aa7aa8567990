#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace etcdop {

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
// With LF for each CR and CRLF.
std::string with_line_feeds(std::string_view text);

// Lower case with no padding, as etcd prints IDs.
std::string to_hex(std::uint64_t number);
std::optional<std::uint64_t> parse_hex(std::string_view text);
std::optional<std::int64_t> parse_integer(std::string_view text);

// FNV-1a. Stored objects hold its results, so it can never change. Not for security.
std::uint64_t stable_hash(std::string_view text);

// "host:port", with brackets around an IPv6 address.
std::string host_and_port(std::string_view host, int port);

}  // namespace etcdop
