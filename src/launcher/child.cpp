#include "launcher/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "launcher/diagnosis.h"

namespace etcdop::launcher {

Result<Child> Child::start(const std::vector<std::string>& command, Environment environment) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail(system_error("pipe"));
  Child child{.output = FileDescriptor(ends[0])};
  const FileDescriptor write_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  // The launcher blocks the signals that it passes on, and a child would inherit that.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  const int error = posix_spawnp(&child.pid, arguments[0], &actions, &attributes, arguments.data(),
                                 environment == Environment::Empty ? &arguments.back() : environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return child;
  errno = error;
  return fail(system_error("cannot run " + command[0]));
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
