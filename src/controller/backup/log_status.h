#pragma once

#include "controller/backup/object_controller.h"

namespace etcdop::controller {

// What an EtcdBackup's status says about its change log. News is published at once, mere progress every few seconds,
// and nothing while the cluster is idle.
class LogStatus {
 public:
  // Returns whether the status has changed.
  bool note(Subject& subject, const backup::LogState& state, Time now);
  // Nothing is being shipped.
  void note_interruption(Subject& subject, const std::string& reason, const std::string& message, Time now);

  // How far back the writes go that may not be in the store.
  [[nodiscard]] Duration lag(const Subject& subject, Time now) const;

 private:
  void write_extent(Subject& subject) const;

  std::optional<backup::LogState> state_;
  bool running_ = false;
  Time published_;
};

// For a backup that is no longer continuous.
void forget_log(Json& status);
// Tells `location` what the status says has been stored, so that a last segment cannot go missing unnoticed.
void note_reported(backup::Location& location, const Json& status);

}  // namespace etcdop::controller
