#pragma once

#include <filesystem>
#include <thread>

#include "protocol/launcher.h"

namespace etcdop::launcher {

// Gives etcd's database file, as a snapshot, to the holder of the key that the launcher config names, on a thread of
// its own.
// An etcd that has restarted without a quorum gives none itself, and nor does one that cannot sign anybody in.
class HandoverServer {
 public:
  HandoverServer(protocol::HandoverConfig order, std::filesystem::path database, int port);

  [[nodiscard]] const protocol::HandoverConfig& order() const { return order_; }

 private:
  void serve(const std::stop_token& stop) const;

  protocol::HandoverConfig order_;
  std::filesystem::path database_;
  int port_;
  std::jthread thread_;  // last, so that it starts after the rest is made
};

}  // namespace etcdop::launcher
