#pragma once

#include <filesystem>
#include <stop_token>

#include "backup/segment.h"
#include "backup/streams.h"
#include "base/process.h"
#include "datadir/database.h"
#include "etcd/client.h"

namespace etcdop::backup {

// What every lease has in a scratch etcd. The log says when leased keys went, and an expiry would take a revision.
inline constexpr std::chrono::seconds kEndlessLease = 24h * 365;

// A private etcd of one member that runs on a snapshot, in a temporary folder. Both go with this object.
class ScratchEtcd {
 public:
  explicit ScratchEtcd(std::stop_token stop = {});
  ScratchEtcd(const ScratchEtcd&) = delete;
  ~ScratchEtcd();

  Result<> save(const Source& snapshot);
  // As it was saved, until etcd is started.
  [[nodiscard]] Source saved() const;
  // Starts an etcd that can open `minor`, and returns once it serves. The client has root's rights, whatever the
  // password is.
  Result<etcd::Client> start(int minor);
  [[nodiscard]] int peer_port() const { return peer_port_; }
  // As the snapshot has them.
  [[nodiscard]] const Lifetimes& leases() const { return leases_; }
  // Stops etcd, and gives a snapshot of its data with these leases.
  Result<Source> finish(const Lifetimes& leases);
  // `error`, or etcd's last words if it has ended.
  [[nodiscard]] Error explain(const Error& error);

 private:
  [[nodiscard]] std::string program(std::string_view name) const;
  [[nodiscard]] Result<etcd::Tls> write_certificates() const;
  Result<> unpack();

  std::stop_token stop_;
  std::filesystem::path folder_;
  int tools_minor_ = 0;
  int peer_port_ = 0;
  Lifetimes leases_;
  datadir::Bucket cluster_;  // the source's version, which a newer scratch etcd would raise
  std::optional<Process> etcd_;
};

// Which of our programs open a snapshot of this minor. Unsupported if it is newer than they all are.
Result<int> tools_to_open(int minor);

}  // namespace etcdop::backup
