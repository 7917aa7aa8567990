#include "e2e/harness/damage.h"

#include <fstream>

#include "base/file.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

bool rot(const std::filesystem::path& file, const std::string& text) {
  const std::string content = must(read_file(file));
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  for (std::size_t at = content.find(text); at != std::string::npos; at = content.find(text, at + 1))
    stream.seekp(static_cast<std::streamoff>(at)).put('#');
  return stream.good() && content.contains(text);
}

}  // namespace etcdop::e2e
