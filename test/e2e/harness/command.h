#pragma once

#include <sys/types.h>

#include <string>

#include "base/file.h"

namespace etcdop::e2e {

// A bash command line, running in the background. It is killed with this object, or when its starting thread ends.
class Process {
 public:
  explicit Process(const std::string& command, const std::string& input = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Returns the exit status, and throws if that takes minutes.
  int wait();
  // SIGKILL, to its children too.
  void kill();
  // SIGSTOP and SIGCONT, likewise.
  void freeze() const;
  void thaw() const;
  // What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string errors() const;

 private:
  std::string command_;
  FileDescriptor out_;
  FileDescriptor errors_;
  pid_t pid_ = 0;
};

struct Outcome {
  bool ok = false;
  std::string out;
  std::string errors;
};

// Runs a bash command line to its end.
Outcome attempt(const std::string& command, const std::string& input = "");
// The same for one that must succeed. Returns its standard output, trimmed.
std::string run(const std::string& command, const std::string& input = "");

// As one word of a command line.
std::string shell_word(const std::string& text);

// A variable that `sandbox run` sets, such as SANDBOX_DOMAIN. Throws outside the sandbox.
std::string sandbox_setting(const std::string& name);

}  // namespace etcdop::e2e
