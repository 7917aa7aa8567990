#pragma once

#include "store/store.h"

namespace etcdop {

inline Result<std::string> drain(const store::Source& source) {
  std::string all;
  RETURN_IF_ERROR(source([&](std::string_view bytes) {
    all += bytes;
    return Result<>();
  }));
  return all;
}

}  // namespace etcdop
