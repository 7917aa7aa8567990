#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.h"

namespace etcdop::pki {

std::string base64_encode(std::string_view bytes);
// White space is ignored.
Result<std::string> base64_decode(std::string_view text);

// Lower case.
std::string hex_encode(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);

// Fit for keys.
std::string random_bytes(std::size_t count);

}  // namespace etcdop::pki
