#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "launcher/setup.h"

namespace etcdop::launcher {

// Where the launcher config comes from: the kubelet's file, or a post that has brought a start token sooner.
class ConfigSource {
 public:
  explicit ConfigSource(const Setup& setup) : setup_(setup) {}

  // From any thread. It takes only a config that the operator has signed, with a start token for `nonce`. So a post
  // is of no use to another launcher, or a second time.
  Result<> post(std::string_view signed_config, const std::string& nonce);
  // The text of the newest.
  Result<std::string> read();

 private:
  struct Posted {
    std::string text;
    Time sent;
    std::chrono::steady_clock::time_point lapse;
  };

  const Setup& setup_;
  std::mutex mutex_;
  std::optional<Posted> posted_;
};

}  // namespace etcdop::launcher
