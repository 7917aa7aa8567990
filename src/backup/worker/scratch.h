#pragma once

#include <filesystem>
#include <memory>

#include "backup/process.h"
#include "backup/worker/work.h"
#include "etcd/client.h"

namespace etcdop::backup {

// A private etcd of one member that runs on a stored snapshot, in a temporary folder. Both go with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Fetches the object `key`, as `fetch` does.
  Result<Outcome> load(const Work& work, const std::string& key, const std::string& phase);
  // Starts etcd on that, and returns once it serves. The client has root's rights, whatever the password is.
  Result<etcd::Client> start(const Work& work, const std::string& phase);
  // `error`, with etcd's last words if it has ended.
  [[nodiscard]] Error explain(const Error& error);

 private:
  [[nodiscard]] Result<etcd::Tls> write_certificates() const;

  std::filesystem::path folder_;
  std::optional<Process> etcd_;
};

}  // namespace etcdop::backup
