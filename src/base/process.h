#pragma once

#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace etcdop {

// What comes within `timeout`, which may be nothing. No value means that the other end is closed.
std::optional<std::string> read_within(Duration timeout, const FileDescriptor& channel);

// A child process. It is killed, if need be, when this goes.
class Process {
 public:
  using Words = std::vector<std::string>;
  struct Options {
    // The standard streams that lead to channel(), which is a socket if input is among them, and otherwise a pipe.
    std::vector<int> streams{STDOUT_FILENO, STDERR_FILENO};
    std::optional<Words> environment;  // in place of ours
    bool without_input = false;
  };

  // `command[0]` is looked for on PATH. It inherits the other standard streams, no other descriptor, and none of the
  // signals that our programs block. The error is never NotFound, which a restore would take for a missing backup.
  static Result<Process> start(Words command, Options options);
  Process(Process&& other) noexcept : pid_(other.pid_.exchange(0)), channel_(std::move(other.channel_)) {}
  ~Process();

  [[nodiscard]] const FileDescriptor& channel() const { return channel_; }
  void close_input() const;
  [[nodiscard]] std::optional<std::string> read(Duration timeout) const { return read_within(timeout, channel_); }

  void signal(int number) const;
  // Whether it has a file open below `folder`. No value if that cannot be seen.
  [[nodiscard]] std::optional<bool> uses(const std::filesystem::path& folder) const;
  // Its exit code, or 128 and its signal. The first has no value while it runs. Each may give that only once.
  std::optional<int> reap(int flags = WNOHANG);
  int wait() { return reap(0).value_or(1); }

 private:
  Process(pid_t pid, FileDescriptor channel) : pid_(pid), channel_(std::move(channel)) {}

  std::atomic<pid_t> pid_;  // 0 once it has been reaped
  FileDescriptor channel_;
};

// The file of that name beside this program, or else the bare name.
std::string sibling_program(const std::string& name);
// Of this process. Empty if it is not set.
std::string environment_variable(const std::string& name);
// Some container runtimes start a process with a soft limit of 1,024.
void allow_all_descriptors();
// So that they can be waited for. Threads that start later inherit this.
sigset_t block_signals(const std::vector<int>& numbers);

}  // namespace etcdop
