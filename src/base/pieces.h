#pragma once

#include <string_view>

#include "base/result.h"

namespace etcdop {

// Hands `bytes` to `take`, at most `size` at a time, until it fails.
Result<> in_pieces(std::string_view bytes, std::size_t size, const auto& take) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += size) RETURN_IF_ERROR(take(bytes.substr(offset, size)));
  return {};
}

}  // namespace etcdop
