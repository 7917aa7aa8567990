#include "base/result.h"

#include <format>
#include <stdexcept>

namespace etcdop {

void invariant(bool holds, std::string_view what, std::source_location where) {
  if (holds) return;
  const std::string_view path = where.file_name();
  throw std::logic_error(
      std::format("broken invariant at {}:{}: {}", path.substr(path.rfind('/') + 1), where.line(), what));
}

}  // namespace etcdop
