#include "controller/observe/addresses.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace etcdop::controller {
namespace {

// Loopback, unspecified and link-local, and then the metadata addresses that lie outside those.
constexpr std::array kLocalRanges{"127.0.0.0/8",     "0.0.0.0/8",     "169.254.0.0/16", "::/127",      "fe80::/10",
                                  "100.100.100.200", "168.63.129.16", "fd00:ec2::/32",  "fd20:ce::254"};

// IPv4 goes by its form in IPv6, so that neither spelling gets past a range in the other.
struct Range {
  std::array<unsigned char, 16> bytes{};
  std::size_t bits = 0;

  [[nodiscard]] bool bit(std::size_t index) const { return (bytes.at(index / 8) & (0x80U >> (index % 8))) != 0; }
};

std::optional<Range> parse_range(const std::string& text) {
  const std::size_t slash = text.find('/');
  const bool is_six = text.contains(':');
  const int width = is_six ? 128 : 32;
  const std::int64_t bits = slash == std::string::npos ? width : parse_integer(text.substr(slash + 1)).value_or(-1);
  Range range{.bits = static_cast<std::size_t>(bits + 128 - width)};
  const std::string address = (is_six ? "" : "::ffff:") + text.substr(0, slash);
  return bits >= 0 && bits <= width && inet_pton(AF_INET6, address.c_str(), range.bytes.data()) == 1
             ? std::optional(range)
             : std::nullopt;
}

}  // namespace

std::vector<std::string> addresses_of(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &list) != 0) return {};
  std::vector<std::string> addresses;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  freeaddrinfo(list);
  return addresses;
}

bool is_address_range(const std::string& text) { return parse_range(text).has_value(); }

bool is_within(const std::string& address, const std::string& range) {
  const auto one = parse_range(address);
  const auto all = parse_range(range);
  if (!one || !all) return false;
  for (std::size_t index = 0; index < all->bits; ++index)
    if (one->bit(index) != all->bit(index)) return false;
  return true;
}

bool is_local_address(const std::string& address) {
  // One with a zone, as in "fe80::1%eth0", is no range.
  return !is_address_range(address) ||
         std::ranges::any_of(kLocalRanges, [&](const char* range) { return is_within(address, range); });
}

}  // namespace etcdop::controller
