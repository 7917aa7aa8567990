#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <thread>

#include "protocol/launcher.h"

namespace etcdop::launcher {

// Inside the launcher's folder.
inline constexpr char kRestoreTools[] = "restore";

// For the init container, which runs in our image: copies `etcdutl` into `tools` with all that it needs to run in any
// other, and makes the certificate for receiving a snapshot. Returns the termination message that names it.
Result<std::string> install_restore_tools(const std::filesystem::path& etcdutl, const std::filesystem::path& tools);

// Likewise: keeps the hash of the password in the file `password`, if there is one, for root in the restored data.
Result<> install_root_password(const std::filesystem::path& worker, const std::filesystem::path& password,
                               const std::filesystem::path& tools);

// Waits for an initial member's snapshot and unpacks it into a data directory, on a thread of its own. It keeps trying.
class Restore {
 public:
  struct Order {
    protocol::RestoreSnapshot restore_snapshot;
    std::string initial_cluster;
    std::string member;
    std::string peer_url;
    std::string token;
    std::filesystem::path tools;
    std::filesystem::path staging;  // on the data's volume
    int port = 0;
    bool for_standby = false;

    bool operator==(const Order&) const = default;
  };

  struct Progress {
    bool listening = false;
    bool unpacked = false;
    std::string problem;
  };

  explicit Restore(Order order);
  ~Restore();

  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] Progress progress() const;
  // Once it is unpacked.
  [[nodiscard]] Result<> move_to(const std::filesystem::path& data) const;

 private:
  void run(const std::stop_token& stop);
  Result<> receive(const std::stop_token& stop);
  [[nodiscard]] Result<> unpack(const std::stop_token& stop) const;
  [[nodiscard]] Result<> run_etcdutl(const std::filesystem::path& file, const std::stop_token& stop) const;
  // What a new cluster needs, and etcdutl does not do.
  [[nodiscard]] Result<> adapt() const;
  void publish(Progress progress);

  Order order_;
  mutable std::mutex mutex_;
  Progress progress_;
  std::jthread thread_;  // last, so that it starts after the rest is made
};

}  // namespace etcdop::launcher
