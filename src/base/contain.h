#pragma once

#include <exception>
#include <functional>

#include "base/result.h"

namespace etcdop {

// Turns an exception, which is always a fault in our own code, into an error with Code::Internal.
inline Result<> contain(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const std::exception& exception) {
    return fail(Code::Internal, exception.what());
  }
}

}  // namespace etcdop
