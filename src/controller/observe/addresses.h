#pragma once

#include <string>
#include <vector>

namespace etcdop::controller {

// Empty if it does not resolve.
std::vector<std::string> addresses_of(const std::string& host);

// Such as "10.1.0.0/16", "fd00::/8" or one address.
bool is_address_range(const std::string& text);
bool is_within(const std::string& address, const std::string& range);

// It means the operator's own pod or node, or a cloud's metadata service.
bool is_local_address(const std::string& address);

}  // namespace etcdop::controller
