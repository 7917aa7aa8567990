#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace etcdop::kube {

// The body of a plain HTTP GET, of at most 1 MiB. It uses no proxy and follows no redirect.
// 404 is NotFound; no answer in time, and any other status but 200, is Unavailable.
Result<std::string> http_get(std::string_view address, int port, std::string_view path, Duration timeout);

}  // namespace etcdop::kube
