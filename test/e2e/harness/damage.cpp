#include "e2e/harness/damage.h"

#include <format>
#include <fstream>

#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/command.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {
namespace {

// It is number 1 in the container's own namespace.
std::string first_process_of(const Object& pod) {
  const std::string id = pod["status.containerStatuses.0.containerID"];
  require(!id.empty(), pod.name() + " has no container yet");
  const std::string container = split(id, '/').back();
  const std::string pid = run(std::format(R"(for file in $(grep -ls {} /proc/[0-9]*/cgroup || true); do
                                if grep -qsP '^NSpid:.*\t1$' "${{file%cgroup}}status"; then cut -d/ -f3 <<<"$file"; fi
                              done)",
                                          container));
  require(parse_integer(pid).has_value(), pod.name() + " has no process");
  return pid;
}

}  // namespace

bool rot(const std::filesystem::path& file, const std::string& text) {
  const std::string content = must(read_file(file));
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  for (std::size_t at = content.find(text); at != std::string::npos; at = content.find(text, at + 1))
    stream.seekp(static_cast<std::streamoff>(at)).put('#');
  return stream.good() && content.contains(text);
}

void kill_container(const Object& pod) { run("kill -KILL " + first_process_of(pod)); }

std::string run_in_network_of(const Object& pod, const std::string& command) {
  return run(std::format("nsenter --net=/proc/{}/ns/net {}", first_process_of(pod), command));
}

void fill_volume(const Object& pod, int mebibytes) {
  // Without its spare log file, whose room a restart would hand to the database.
  run(
      std::format("cd /proc/{}/root/var/etcd && truncate --size 0 data/member/wal/*.tmp && "
                  "{{ head --bytes {}M /dev/zero >ballast || test -s ballast; }}",
                  first_process_of(pod), mebibytes));
}

void free_volume(const Object& pod) {
  run(std::format(R"(for mounts in $(grep -ls {0} /proc/[0-9]*/mountinfo || true); do
                       rm -f "${{mounts%mountinfo}}root/var/etcd/ballast" || true
                     done)",
                  pod.uid()));
}

}  // namespace etcdop::e2e
