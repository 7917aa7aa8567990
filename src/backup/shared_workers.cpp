#include "backup/shared_workers.h"

#include <csignal>

#include "backup/sockets.h"
#include "base/process.h"
#include "base/text.h"

namespace etcdop::backup {
namespace {

// Each further process takes memory, and a lack of that may be why they die.
constexpr std::size_t kMostSplits = 12;
constexpr Duration kSplitLasts = 24h;

}  // namespace

// It is killed once its last task has ended.
struct SharedWorkers::Worker {
  std::string name;
  Process process;
  std::set<std::string> tenants;  // that it has had
  std::optional<int> exit_code;
};

Result<std::shared_ptr<SharedWorkers::Worker>> SharedWorkers::worker_for(const Location& location) {
  const std::string& tenant = location.tenant.name;
  const bool ambient = store::read_credentials(location.store).value_or(store::Credentials{}).ambient;
  std::string name = std::string(tenant.empty() ? "own" : "tenants") + (ambient ? "-ambient/" : "/");

  const std::scoped_lock lock(mutex_);
  std::erase_if(split_, [now = wall_time()](const auto& split) { return now - split.second > kSplitLasts; });
  std::erase_if(running_, [](const auto& entry) { return entry.second.expired(); });
  for (std::uint64_t bits = std::hash<std::string>()(tenant); split_.contains(name); bits /= 2)
    name += std::to_string(bits % 2);
  std::shared_ptr<Worker> worker = running_[name].lock();
  if (!worker || worker->exit_code) {
    Process::Words command{sibling_program(kWorkerProgram), ambient ? "share-ambient" : "share"};
    running_[name] = worker = std::make_shared<Worker>(name, TRY(Process::start(command, {{STDIN_FILENO}})));
  }
  worker->tenants.insert(tenant);
  return worker;
}

Error SharedWorkers::note_end(Worker& worker) {
  const std::scoped_lock lock(mutex_);
  if (!worker.exit_code) {
    worker.process.signal(SIGKILL);  // so that the wait is bounded, whatever has closed the socket
    worker.exit_code = worker.process.wait();
    if (worker.tenants.size() > 1 && split_.size() < kMostSplits) split_[worker.name] = wall_time();
  }
  return worker_ended(*worker.exit_code);
}

Result<Outcome> SharedWorkers::supervise(const Task& task, const Reporter& report, const std::stop_token& stop,
                                         const Supervision& how) {
  const auto worker = TRY(worker_for(task.location));
  const auto socket = TRY(offer_socket(worker->process.channel()));
  auto outcome = converse(socket, task, report, stop, how);
  return outcome ? std::move(*outcome) : fail(note_end(*worker));
}

}  // namespace etcdop::backup
