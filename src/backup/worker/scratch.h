#pragma once

#include <filesystem>

#include "backup/segment.h"
#include "backup/worker/work.h"
#include "base/process.h"
#include "datadir/database.h"
#include "etcd/client.h"

namespace etcdop::backup {

// What every lease has in a scratch etcd. The log says when leased keys went, and an expiry would take a revision.
inline constexpr std::chrono::seconds kEndlessLease = 24h * 365;

// A private etcd of one member that runs on a stored snapshot, in a temporary folder. Both go with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Of workers that were killed.
  static void remove_abandoned();

  // Fetches the object `key`, as `fetch` does. Unsupported if it is of an etcd that is newer than ours.
  Result<Outcome> load(const Work& work, const std::string& key, api::Phase phase);
  // The same in two steps, for a snapshot from elsewhere.
  Result<> save(const Source& snapshot);
  Result<> choose_tools(int minor);
  // Starts etcd on that, and returns once it serves. The client has root's rights, whatever the password is.
  Result<etcd::Client> start(const Work& work, api::Phase phase);
  // As the snapshot has them.
  [[nodiscard]] const Lifetimes& leases() const { return leases_; }
  // Stops etcd, and gives a snapshot of its data with these leases.
  Result<Source> finish(const Work& work, api::Phase phase, const Lifetimes& leases);
  // `error`, with etcd's last words if it has ended.
  [[nodiscard]] Error explain(const Error& error);

 private:
  [[nodiscard]] std::string program(std::string_view name) const;
  [[nodiscard]] Result<etcd::Tls> write_certificates() const;
  Result<> unpack(const Work& work, api::Phase phase);

  std::filesystem::path folder_;
  FileDescriptor lock_;  // on the folder, for as long as it is in use
  int tools_minor_ = 0;
  Lifetimes leases_;
  datadir::Bucket cluster_;  // the source's version, which a newer scratch etcd would raise
  std::optional<Process> etcd_;
};

}  // namespace etcdop::backup
