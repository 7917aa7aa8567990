#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "protocol/launcher.h"

namespace etcdop::launcher {

// The file that is mounted as etcd's /etc/hosts: the kubelet's entries, and for a while the peers' addresses.
// With it no member asks DNS for a name that is too new, or believes an address that is too old.
class HostsFile {
 public:
  explicit HostsFile(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] Result<> reset(const std::string& base) const;
  // Writes the addresses in `config`, or takes them out when their time is up.
  Result<> follow(const protocol::LauncherConfig& config, Time now);

 private:
  std::filesystem::path path_;
  std::map<std::string, std::string> ordered_;
  Time lapse_;
  std::optional<std::string> written_;
};

// Whether DNS itself, leaving the hosts file aside, has an address for `host`.
bool resolves_in_dns(const std::string& host);

}  // namespace etcdop::launcher
