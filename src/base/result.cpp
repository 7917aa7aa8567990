#include "base/result.h"

#include <cstdio>
#include <cstdlib>

namespace etcdop {

void invariant(bool holds, std::string_view what, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: broken invariant: %.*s\n", where.file_name(), where.line(),
               static_cast<int>(what.size()), what.data());
  std::abort();
}

}  // namespace etcdop
