#include "launcher/child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "launcher/diagnosis.h"

namespace etcdop::launcher {

Result<Child> Child::start(const std::vector<std::string>& command, Environment environment) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail(system_error("pipe"));
  FileDescriptor read_end(ends[0]);
  const FileDescriptor write_end(ends[1]);
  const auto pid = spawn(command, write_end.get(), {STDOUT_FILENO, STDERR_FILENO}, environment);
  RETURN_IF_ERROR(pid);
  return Child{*pid, std::move(read_end)};
}

void Child::signal(int number) const { kill(pid, number); }

std::optional<int> Child::reap(bool wait) const {
  int status = 0;
  if (waitpid(pid, &status, wait ? 0 : WNOHANG) != pid) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Result<std::string> output_of(const std::vector<std::string>& command, Environment environment) {
  const auto child = Child::start(command, environment);
  RETURN_IF_ERROR(child);
  auto output = child->output.read_all();
  if (child->reap(/*wait=*/true) == 0) return output;
  Diagnosis diagnosis;
  diagnosis.read(output.value_or("") + "\n");
  return fail(Code::Internal, command[0] + " failed: " + diagnosis.summary());
}

}  // namespace etcdop::launcher
