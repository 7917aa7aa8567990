#pragma once

#include "controller/runtime/loop.h"
#include "plan/backup/transfer.h"

namespace etcdop::controller {

// The status of an EtcdBackup, an EtcdRestore or an EtcdQuery. It is kept between reconciles, so that a status which
// cannot be written repeats no work.
template <typename Status>
class TransferReport {
 public:
  explicit TransferReport(Subject& subject) : subject_(subject) {}

  std::optional<Status> status;

  // Returns when to reconcile again. A finished object is not, so a failed write of its last status must be retried.
  std::optional<Duration> publish(const auto& plan) {
    status = plan.status;
    for (const plan::Event& event : plan.events) subject_.emit(event);
    // With no phase it is new, or one that the legacy operator has finished with.
    if (!status->phase || write()) return plan.again;
    return std::min<Duration>(plan.again.value_or(5s), 5s);
  }

  Result<> write() { return subject_.publish(to_json()); }

  // Publishes a worker's progress, but not every second. `as` stands in for the worker's own phase.
  protocol::Reporter reporter(std::optional<api::Phase> as = {}) {
    return [this, as, published = Time{}](const protocol::Progress& progress) mutable {
      const api::Phase phase = as.value_or(progress.phase);
      if (std::exchange(status->phase, phase) == phase && wall_time() - published < 3s) return;
      published = wall_time();
      Json json = to_json();
      json["progress"] = {{"bytes", progress.bytes}};
      if (progress.total > 0) json["progress"]["totalBytes"] = progress.total;
      (void)subject_.publish(json);
    };
  }

 private:
  [[nodiscard]] Json to_json() const { return api::to_json(*status, subject_.stored_status(), wall_time()); }

  Subject& subject_;
};

}  // namespace etcdop::controller
