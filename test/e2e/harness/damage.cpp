#include "e2e/harness/damage.h"

#include <format>
#include <fstream>

#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/command.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

bool rot(const std::filesystem::path& file, const std::string& text) {
  const std::string content = must(read_file(file));
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  for (std::size_t at = content.find(text); at != std::string::npos; at = content.find(text, at + 1))
    stream.seekp(static_cast<std::streamoff>(at)).put('#');
  return stream.good() && content.contains(text);
}

std::string run_in_network_of(const Object& pod, const std::string& command) {
  const std::string container = split(pod["status.containerStatuses.0.containerID"], '/').back();
  require(!container.empty(), pod.name() + " has no container");
  return run(std::format(R"(file=$(grep -ls {} /proc/[0-9]*/cgroup | head -n 1 || true)
                     nsenter --net="${{file%cgroup}}ns/net" {})",
                         container, command));
}

}  // namespace etcdop::e2e
