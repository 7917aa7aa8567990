#include "backup/process.h"

#include "base/text.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace etcdop::backup {

std::string sibling_program(const std::string& name) {
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / name;
  return access(beside.c_str(), X_OK) == 0 ? beside.native() : name;
}

bool is_installed(const std::string& name) {
  const char* path = std::getenv("PATH");
  return sibling_program(name) != name ||
         std::ranges::any_of(split(path != nullptr ? path : "", ':'), [&](const std::string& folder) {
           return access((folder + "/" + name).c_str(), X_OK) == 0;
         });
}

Result<Process> Process::start(std::vector<std::string> command, Errors errors, Environment environment) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail(system_error("socketpair"));
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);

  std::vector<int> streams{STDIN_FILENO, STDOUT_FILENO};
  if (errors == Errors::WithOutput) streams.push_back(STDERR_FILENO);
  command[0] = sibling_program(command[0]);
  const auto pid = spawn(std::move(command), theirs.get(), streams, environment);
  // The error is never NotFound, which a restore would take for a missing backup.
  if (!pid) return fail(Code::Internal, pid.error().message);
  return Process(*pid, std::move(ours));
}

Process::Process(Process&& other) noexcept : pid_(std::exchange(other.pid_, 0)), socket_(std::move(other.socket_)) {}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  wait();
}

Result<> Process::write(std::string_view bytes) const {
  if (send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes)) return {};
  return fail(system_error("writing to a child process"));
}

void Process::close_input() const { shutdown(socket_.get(), SHUT_WR); }

void Process::terminate() const { kill(pid_, SIGTERM); }

std::optional<std::string> Process::read(Duration timeout) const {
  if (pollfd output{socket_.get(), POLLIN}; poll(&output, 1, static_cast<int>(timeout.count())) <= 0) return "";
  std::array<char, 16384> buffer{};
  const ssize_t count = ::read(socket_.get(), buffer.data(), buffer.size());
  return count > 0 ? std::optional(std::string(buffer.data(), count)) : std::nullopt;
}

int Process::wait() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace etcdop::backup
