#include "e2e/harness/command.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/text.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {
namespace {

constexpr Duration kLongestCommand = 2 * kTimeout;

// Unlike a pipe it never fills, so nothing has to drain it.
FileDescriptor memory_file(const std::string& content = "") {
  FileDescriptor file(memfd_create("command", MFD_CLOEXEC));
  require(static_cast<bool>(file), system_error("memfd_create").message);
  must(file.write_all(content));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

// Opened anew, so as not to move the offset that the process writes at.
std::string content_of(const FileDescriptor& file) {
  return must(read_file("/proc/self/fd/" + std::to_string(file.get())));
}

}  // namespace

Process::Process(const std::string& command, const std::string& input)
    : command_(command), out_(memory_file()), errors_(memory_file()) {
  const FileDescriptor in = memory_file(input);
  pid_ = vfork();  // NOLINT(bugprone-unsafe-functions): fork would run gRPC's handlers, which wait for its threads
  if (pid_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(in.get(), STDIN_FILENO);
    dup2(out_.get(), STDOUT_FILENO);
    dup2(errors_.get(), STDERR_FILENO);
    execlp("bash", "bash", "-e", "-o", "pipefail", "-c", command.c_str(), nullptr);
    _exit(127);
  }
  require(pid_ > 0, system_error("starting " + command).message);
}

Process::~Process() { kill(); }

int Process::wait() {
  const FileDescriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  pollfd ended{.fd = process.get(), .events = POLLIN};
  if (process && poll(&ended, 1, static_cast<int>(kLongestCommand.count())) == 0)
    throw Failure("`" + command_ + "` did not end:\n" + out() + errors());
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Process::freeze() const {
  if (pid_ > 0) ::kill(-pid_, SIGSTOP);
}

void Process::thaw() const {
  if (pid_ > 0) ::kill(-pid_, SIGCONT);
}

void Process::kill() {
  if (pid_ <= 0) return;
  ::kill(-pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

std::string Process::out() const { return content_of(out_); }

std::string Process::errors() const { return content_of(errors_); }

Outcome attempt(const std::string& command, const std::string& input) {
  Process process(command, input);
  const bool ok = process.wait() == 0;
  return {ok, process.out(), process.errors()};
}

std::string run(const std::string& command, const std::string& input) {
  const Outcome outcome = attempt(command, input);
  require(outcome.ok, "`" + command + "` failed:\n" + outcome.out + outcome.errors);
  return std::string(trim(outcome.out));
}

std::string shell_word(const std::string& text) { return "'" + join(split(text, '\''), R"('\'')") + "'"; }

std::string sandbox_setting(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  require(value != nullptr, name + " is not set: this runs only in the sandbox, as `./dev test e2e` arranges");
  return value;
}

}  // namespace etcdop::e2e
