#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <optional>

#include "base/process.h"
#include "http/http.h"
#include "launcher/certificates.h"
#include "launcher/config_source.h"
#include "launcher/diagnosis.h"
#include "launcher/first_start.h"
#include "launcher/handover.h"
#include "launcher/hosts.h"
#include "launcher/monitor.h"
#include "launcher/restore.h"
#include "launcher/setup.h"
#include "launcher/volume.h"

namespace etcdop::launcher {

// Keeps etcd running on its own data, with or without the operator. On an empty volume it starts nothing without a
// start token for the nonce of this very process, so no restart or reboot can bootstrap a second cluster.
class Supervisor {
 public:
  // Must be made before any thread is started.
  explicit Supervisor(const Setup& setup);

  // Returns once it has been told to stop, and etcd has.
  Result<> run();

 private:
  using Clock = std::chrono::steady_clock;
  using State = protocol::LauncherStatus::State;

  Result<std::unique_ptr<http::Server>> start_server();
  bool answer_probe();
  void wait_for_news(int signals, int config_changes);
  void read_config();
  void relay_output();
  void follow_handover();
  void tend_etcd();
  void follow_first_start();
  void note_exit(int code);
  Result<> start_if_possible();
  Result<bool> follow_standby(bool has_data);
  std::string follow_restore();
  Result<> start(const std::vector<std::string>& cluster_flags);
  void stop_etcd(const char* why);
  void set_state(State state, const std::string& problem);
  [[nodiscard]] bool holding() const;
  bool has_stalled_in_joining();
  [[nodiscard]] bool follows_as_standby() const;
  [[nodiscard]] bool is_being_promoted() const;
  [[nodiscard]] protocol::LauncherStatus status() const;

  const sigset_t signals_ = block_signals({SIGTERM, SIGINT, SIGCHLD, SIGPIPE});  // first, for the threads of the others
  const Setup& setup_;
  Volume volume_;
  ConfigSource config_source_;
  HostsFile hosts_;
  Certificates certificates_;
  Monitor monitor_;
  bool version_checked_ = false;

  std::optional<Restore> restore_;
  std::optional<HandoverServer> handover_;
  std::optional<Process> etcd_;
  std::optional<JoinWatch> join_;
  bool has_output_ = false;  // until etcd closes it
  Diagnosis diagnosis_;
  Clock::time_point started_;
  std::int64_t oom_kills_ = 0;  // by then
  Clock::time_point peer_error_read_;
  std::optional<Clock::time_point> asked_to_stop_;  // when we sent SIGTERM to etcd
  bool had_data_open_ = false;                      // then
  std::string unproven_start_token_;  // the nonce of a start token under which etcd has written no log yet
  int failures_ = 0;
  Clock::time_point next_start_;
  std::optional<Clock::time_point> terminated_;  // when the launcher got SIGTERM

  std::string config_text_;
  protocol::LauncherConfig config_;
  protocol::LauncherStatus state_;

  // What the server's threads see.
  mutable std::mutex mutex_;
  protocol::LauncherStatus published_;
  std::uint64_t expected_cluster_id_ = 0;
  std::atomic<Clock::time_point> last_asked_;
  std::atomic<bool> snapshot_wanted_ = false;
  std::atomic<bool> has_been_ready_ = false;
};

}  // namespace etcdop::launcher
