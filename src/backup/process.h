#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/spawn.h"
#include "base/time.h"

namespace etcdop::backup {

// A child whose standard input and output are one socket. It is killed, if need be, when this goes.
class Process {
 public:
  enum class Errors { Inherited, WithOutput };

  // `command[0]` is looked for beside this program, and then on PATH.
  static Result<Process> start(std::vector<std::string> command, Errors errors,
                               Environment environment = Environment::Inherited);
  Process(Process&& other) noexcept;
  ~Process();

  [[nodiscard]] Result<> write(std::string_view bytes) const;
  void close_input() const;
  void terminate() const;
  // What it prints within `timeout`, which may be nothing. No value means that it has closed its output.
  [[nodiscard]] std::optional<std::string> read(Duration timeout) const;
  // Its exit code, or 128 and its signal.
  int wait();

 private:
  Process(pid_t pid, FileDescriptor socket) : pid_(pid), socket_(std::move(socket)) {}

  pid_t pid_;
  FileDescriptor socket_;
};

// The file of that name beside this program, or else the bare name.
std::string sibling_program(const std::string& name);
// Whether Process::start would find it.
bool is_installed(const std::string& name);

}  // namespace etcdop::backup
