#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/process.h"

namespace etcdop::launcher {

// Reads etcd's log as it passes, to say why etcd exited. Its exit code says nothing: a removed member exits with 0.
class Diagnosis {
 public:
  void read(std::string_view output);

  // Its files are at fault, and not the disk, the memory or the settings.
  [[nodiscard]] bool blames_data() const { return damage_ && !environment_; }
  // The line that says most, without its timestamp, so that a repeated failure reads the same.
  [[nodiscard]] std::string summary() const;
  // The last about a peer that cannot be reached, or that was turned away. Empty if there is none.
  [[nodiscard]] std::string peer_error() const;

 private:
  void read_line(std::string_view line);

  std::string partial_line_;
  std::string fatal_line_;
  std::string last_line_;
  std::string peer_line_;
  bool damage_ = false;
  bool environment_ = false;
};

// How many processes of this container the kernel has killed for lack of memory.
std::int64_t count_oom_kills();

// Runs `command` to its end, without the pod's settings. A failure carries its last words.
Result<std::string> output_of(const std::vector<std::string>& command);

}  // namespace etcdop::launcher
