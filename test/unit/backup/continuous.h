#pragma once

#include <future>

#include "backup/shared_workers.h"
#include "base/text.h"
#include "unit/backup/fixture.h"

namespace etcdop::backup {

// A worker that follows a cluster until this goes.
class Follower {
 public:
  // `write_status` gets what has been reported by the time that retention wants to delete.
  explicit Follower(
      Task task, const api::Schedule& schedule = {}, SharedWorkers* shared = nullptr,
      const std::function<Result<>(const LogState&)>& write_status = [](const LogState&) { return Result<>(); }) {
    if (task.follow() == nullptr) task.job = Follow{task.backup(), schedule};
    const auto hear = [this](const Progress& progress) {
      const std::scoped_lock lock(mutex_);
      if (progress.log) state_ = *progress.log;
      if (!state_.damage.empty()) damage_ = state_.damage;
      if (progress.log && progress.log->snapshot && !progress.log->snapshot->sha256.empty())
        snapshots_.push_back(*progress.log->snapshot);
    };
    const auto before_pruning = [this, write_status](const Outcome&) { return write_status(state()); };
    ended_ = std::async(std::launch::async, [=, this] {
      SharedWorkers own;
      return refusal((shared != nullptr ? *shared : own)
                         .supervise(task, hear, stop_.get_token(), {.before_pruning = before_pruning}));
    });
  }
  ~Follower() { stop_.request_stop(); }

  LogState state() const {
    const std::scoped_lock lock(mutex_);
    return state_;
  }
  std::vector<Outcome> snapshots() const {
    const std::scoped_lock lock(mutex_);
    return snapshots_;
  }
  // The last that it has reported.
  std::string damage() const {
    const std::scoped_lock lock(mutex_);
    return damage_;
  }
  void wait_until(const std::string& what, const std::function<bool(const LogState&)>& holds) const {
    e2e::eventually(what, [&] { return has_ended() || holds(state()); }, 1min);
    if (has_ended()) throw e2e::Failure("waiting until " + what + ": " + ended_.get());
  }
  void wait_for(std::int64_t revision) const {
    wait_until("it is stored", [&](const LogState& state) { return state.revision >= revision; });
  }
  // As a user would, by the time alone.
  void catch_up() const {
    wait_until("all is stored", [now = wall_time()](const LogState& state) { return state.complete_to > now; });
  }
  std::string end() const {
    e2e::eventually("the worker ends", [&] { return has_ended(); }, 1min);
    return ended_.get();
  }

 private:
  bool has_ended() const { return ended_.wait_for(0s) == std::future_status::ready; }

  mutable std::mutex mutex_;
  LogState state_;
  std::string damage_;
  std::vector<Outcome> snapshots_;
  std::stop_source stop_;
  std::shared_future<std::string> ended_;
};

// An etcd on a snapshot file.
class Restored {
 public:
  explicit Restored(const std::string& file, const std::string& version = api::default_version().text(),
                    std::optional<etcd::Login> login = {})
      : client(
            etcd::Pool().client({.address = "127.0.0.1", .port = clients_.number(), .login = std::move(login)}, 30s)) {
    const int tools = *api::tools_for(api::version_in(version).minor);
    e2e::run(api::tool_name("etcdutl", tools) + " snapshot restore " + file + " --data-dir " + folder_ / "data");
    const std::string url = "http://127.0.0.1:" + std::to_string(clients_.number());
    process_.emplace("exec " + etcd::program_of(version, "etcd") + " --data-dir " + folder_ / "data" +
                     " --heartbeat-interval 20 --election-timeout 100 --listen-client-urls " + url +
                     " --advertise-client-urls " + url +
                     " --listen-peer-urls http://127.0.0.1:" + std::to_string(peers_.number()));
    e2e::eventually("the restored etcd serves", [&] { return client.health().has_value(); }, 1min);
  }

 private:
  e2e::TemporaryFolder folder_;
  etcd::Port clients_;
  etcd::Port peers_;
  std::optional<e2e::Process> process_;

 public:
  const etcd::Client client;
};

class Continuous : public Worker {
 protected:
  static void SetUpTestSuite() { e2e::set_poll_interval(20ms); }

  Task task_for(const Etcd& etcd) const { return backup_of(etcd, location); }
  Outcome survey() { return e2e::must(run({location, Survey{}})); }
  Result<Outcome> inspect_at(Point point, bool settle = false) { return run({location, Inspect{point, settle}}); }
  // Returns the file.
  std::string exported(const std::string& options = "", const std::string& name = "etcd") const {
    e2e::run(program() + " export " + folder / "b/" + name + " -o " + folder / "out.db " + options);
    return folder / "out.db";
  }
  std::vector<std::string> files(const std::string& pattern) const {
    const std::string found = e2e::run("cd " + folder / "b" + " && find . -type f ! -name '.*' -path './" + pattern +
                                       "' | cut -c3- | LC_ALL=C sort");
    return found.empty() ? std::vector<std::string>{} : split(found, '\n');
  }
  std::vector<std::string> segments() const { return files("etcd_log/0*"); }

  Location location = place("etcd", true);
};

}  // namespace etcdop::backup
