#include "kube/leader.h"

#include <ranges>

#include "base/json.h"
#include "base/log.h"

namespace etcdop::kube {
namespace {

constexpr Duration kReleaseTimeout = 2s;

Lock::Claim claim_of(const LeaderElection::Options& options) {
  return {options.ns, options.name, options.identity, options.lease};
}

}  // namespace

LeaderElection::LeaderElection(Client client, EventRecorder& events, Options options, Handlers handlers)
    : client_(std::move(client)),
      events_(events),
      options_(std::move(options)),
      handlers_(std::move(handlers)),
      locks_{{{Lock(kLeases, claim_of(options_))}, {Lock(kEndpoints, claim_of(options_))}}},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool LeaderElection::holds() const { return Clock::now() < held_until_.load(); }

void LeaderElection::run(const std::stop_token& stop) {
  if (acquire(stop)) {
    log::info("became the leader", {{"lock", options_.name}});
    const Lock& lock = locks_[0].lock.is_ours() ? locks_[0].lock : locks_[1].lock;
    events_.normal({std::string(lock.api_version()), lock.kind(), options_.ns, options_.name, lock.uid()},
                   "LeaderElection", options_.identity + " became leader");
    if (handlers_.won) handlers_.won();
    keep(stop);
  }
  held_until_ = Clock::time_point();
  if (!stop.stop_requested()) {
    // Our calls may still be under way, so a successor has to wait out the lease.
    log::error("lost the leadership", {{"lock", options_.name}});
    if (handlers_.lost) handlers_.lost();
    return;
  }
  // The Lease goes last, so that whoever gets it finds the other free.
  for (const Candidacy& one : std::views::reverse(locks_))
    if (const auto released = one.lock.release(client_.with_stop({}).with_timeout(kReleaseTimeout)); !released)
      log::warning("cannot release the lock", {{"lock", options_.name}, {"error", released.error().message}});
}

bool LeaderElection::acquire(const std::stop_token& stop) {
  std::string last_complaint;
  do {
    const auto started = Clock::now();
    const auto claimed = claim(client_.with_stop(stop).with_timeout(options_.renew_deadline / 2));
    if (claimed && *claimed) {
      held_until_ = started + options_.renew_deadline;
      if (holds()) return true;
    }
    const bool lost_a_race = failed_with(claimed, Code::Conflict) || failed_with(claimed, Code::AlreadyExists);
    if (!claimed && !lost_a_race && !stop.stop_requested() && claimed.error().message != last_complaint) {
      last_complaint = claimed.error().message;
      log::warning("cannot take the lock", {{"lock", options_.name}, {"error", last_complaint}});
    }
  } while (pause_for(options_.retry, stop));
  return false;
}

void LeaderElection::keep(const std::stop_token& stop) {
  const auto left = [this] { return std::chrono::ceil<Duration>(held_until_.load() - Clock::now()); };
  while (pause_for(std::min(options_.retry, left()), stop) && holds()) {
    // Rivals count from when they see the write, which is after this.
    const auto started = Clock::now();
    // One hung connection must leave time to try another.
    const auto claimed = claim(client_.with_stop(stop).with_timeout(std::min(left(), options_.renew_deadline / 3)));
    if (!holds() || (claimed && !*claimed)) return;
    if (claimed)
      held_until_ = started + options_.renew_deadline;
    else if (!stop.stop_requested())
      log::warning("cannot renew the lock", {{"lock", options_.name}, {"error", claimed.error().message}});
  }
}

// Takes or renews the locks. False means that another holds one.
Result<bool> LeaderElection::claim(const Client& client) {
  Error refusal;
  bool all_free = true;
  for (auto& [lock, may_read, may_write] : locks_) {
    // A right that is lacking is asked for again only while we do not lead, which keeps the audit log quiet.
    if (!holds()) may_read = may_write = true;
    const auto free = may_read ? lock.is_free(client) : true;
    if (failed_with(free, Code::Forbidden)) {
      may_read = may_write = false;
      refusal = free.error();
    } else {
      all_free &= TRY(free);
    }
  }
  if (!all_free) return false;

  for (auto& [lock, may_read, may_write] : locks_) {
    if (!may_write) continue;
    const auto taken = lock.take(client);
    if (!failed_with(taken, Code::Forbidden)) RETURN_IF_ERROR(taken);
    if (!taken) refusal = taken.error();
    may_write = taken.has_value();
  }
  if (std::ranges::any_of(locks_, &Candidacy::may_write)) return true;
  for (Candidacy& one : locks_) one.may_read = one.may_write = true;
  return fail(refusal);
}

}  // namespace etcdop::kube
