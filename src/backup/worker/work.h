#pragma once

#include <filesystem>
#include <stop_token>

#include "backup/task.h"

// What etcd-backup-worker does.
namespace etcdop::backup {

// One task under way.
struct Work {
  const Task& task;
  store::Store& store;
  Reporter report;
  std::stop_token stop;

  // The same stream, which reports its progress and fails once `stop` is requested.
  [[nodiscard]] Source metered(Source source, std::string phase, std::int64_t total = 0) const;
};

Result<Outcome> perform(const Task& task, const Reporter& report, const std::stop_token& stop);

Result<Outcome> take_snapshot(const Work& work);
Result<Outcome> rescue(const Work& work);

// The object that the task's location names, or else the newest of that series.
Result<std::string> find_object(const Work& work);
// Streams the plain snapshot in the object `key`. What `sink` has seen is good only if this succeeds.
Result<Outcome> fetch(const Work& work, const std::string& key, const std::string& phase, const Sink& sink);
// `file` appears only once it is whole.
Result<Outcome> fetch_to_file(const Work& work, const std::string& key, const std::string& phase,
                              const std::filesystem::path& file);

// Reads a stored snapshot back, and starts a scratch etcd on it.
Result<> verify(const Work& work, const Outcome& stored);

}  // namespace etcdop::backup
