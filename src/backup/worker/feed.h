#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backup/worker/lease_census.h"
#include "etcd/client.h"

namespace etcdop::backup {

// A cluster that has not changed for the first of these is asked, and reported on, only at the second. That is still
// within kTimeResolution, and it is what hundreds of change logs cost at rest.
inline constexpr Duration kQuietAfter = 10s;
inline constexpr Duration kQuietInterval = 2s;

// A place in a cluster's history.
struct Position {
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;
  std::vector<etcd::Change> changes;  // of that revision, if they are known
  Time complete_to;                   // the cluster had no later revision then
};

// Every revision after a position, in order, from a member that is in touch with a quorum, and if it can be a
// follower. It holds a bounded backlog, and leaves the rest in etcd's history. Safe to share between threads.
class Feed {
 public:
  Feed(const etcd::Pool& pool, std::vector<etcd::Target> members, Position start, Duration max_lag);

  // Waits until a segment is due, which it is at once when the watch breaks. Empty only once all has been taken and
  // the feed has ended.
  Segment take();
  // Waits at most this long, and says whether `take` would have something to give, or the feed has ended.
  bool await_news(Duration most);
  // A new folder of the log has begun.
  void list_all_leases() { leases_.start_over(); }
  // Asks about every lease that the revisions name, for as long as any member answers.
  [[nodiscard]] Lifetimes lifetimes_in(const std::vector<Revision>& revisions) const;
  // Of the data of the member that was watched last, or 0.
  [[nodiscard]] int watched_minor() const;

  // As `auth_state` gives it. Empty until it is known.
  [[nodiscard]] std::string auth() const;

  void close() { thread_.request_stop(); }
  // Expired if the cluster's history does not go on from where the feed is.
  [[nodiscard]] std::optional<Error> end() const;
  // A time such that no write acknowledged before it has a later revision than `stored`.
  [[nodiscard]] Time complete_to(std::int64_t stored) const;
  // Nothing earlier will be asked about.
  void forget_before(std::int64_t stored);
  // Whether a member is being watched, and is not known to have anything after `stored`.
  [[nodiscard]] bool is_idle_at(std::int64_t stored) const;

 private:
  using Clock = std::chrono::steady_clock;

  // What a linearizable read that began at `time` found.
  struct Poll {
    Time time;
    std::int64_t revision = 0;
    Time first_answered;  // of those that found this revision
  };

  void note_poll(Time asked, std::int64_t revision);
  [[nodiscard]] Time last_seen_at_most(std::int64_t revision) const;
  void run(const std::stop_token& stop);
  Result<> follow(const etcd::Client& client, const etcd::Status& status, const std::stop_token& stop);
  Result<> keep_polling(const etcd::Client& client, const std::stop_token& stop);
  void keep_listing_leases(const etcd::Client& client, const std::stop_token& stop);
  [[nodiscard]] bool has_news() const;
  void look_at_auth(const etcd::Client& client, std::uint64_t& raft_index);
  Result<> check(const etcd::ChangeBatch& batch) const;
  Result<> check_for_lost_deletes(const etcd::Client& client, const etcd::ChangeBatch& batch) const;
  Result<> add(const etcd::ChangeBatch& batch, const std::stop_token& stop);

  const etcd::Pool pool_;
  const std::vector<etcd::Target> members_;
  const Duration gather_time_;
  LeaseCensus leases_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Position position_;  // of the last revision received; only the watch changes it
  std::deque<Revision> backlog_;
  std::deque<LeaseUpdate> lease_updates_;
  bool has_lease_news_ = false;  // an update that there never was a lease can wait for the next revision
  std::int64_t weight_ = 0;
  Clock::time_point due_;
  Time last_time_;
  std::optional<etcd::Target> watched_;
  int watched_minor_ = 0;
  std::int64_t stalled_after_ = 0;
  std::optional<Error> end_;
  std::deque<Poll> polls_;  // never empty
  std::string auth_;
  std::jthread thread_;
};

}  // namespace etcdop::backup
