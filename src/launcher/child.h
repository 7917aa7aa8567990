#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/spawn.h"

namespace etcdop::launcher {

// A process whose standard output and error come back on one pipe.
struct Child {
  pid_t pid = 0;
  FileDescriptor output;

  static Result<Child> start(const std::vector<std::string>& command, Environment environment = Environment::Inherited);

  void signal(int number) const;
  // Its exit code, or 128 and its signal, once it has ended.
  [[nodiscard]] std::optional<int> reap(bool wait = false) const;
};

// Runs `command` to its end. A failure carries its last words.
Result<std::string> output_of(const std::vector<std::string>& command,
                              Environment environment = Environment::Inherited);

}  // namespace etcdop::launcher
