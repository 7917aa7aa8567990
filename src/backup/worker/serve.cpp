#include "backup/worker/serve.h"

#include <malloc.h>
#include <sys/resource.h>

#include <future>
#include <thread>

#include "backup/sockets.h"
#include "backup/worker/work.h"
#include "base/contain.h"
#include "base/process.h"

namespace etcdop::backup {
namespace {

constexpr Duration kGraceAlone = 10s;
// Longer than the stores and etcd take to give up, since the other tasks end too when it runs out.
constexpr Duration kGraceAmongOthers = 5min;

// The tasks of this process. Safe to share between threads.
class TaskList {
 public:
  // Waits for any task at the same path that has been stopped, and may still be writing there.
  void begin(const Location& location, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto is_in_the_way = [&](const Entry& other) {
      return other.stop.stop_requested() && other.path == path_of(location);
    };
    changed_.wait(lock, stop, [&] { return std::ranges::none_of(entries_, is_in_the_way); });
    entries_.push_back({path_of(location), stop});
    if (!location.tenant.name.empty()) limit_memory();
  }

  void end(const std::stop_token& stop) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.stop == stop; });
    changed_.notify_all();
  }

 private:
  struct Entry {
    std::string path;
    std::stop_token stop;
  };

  static std::string path_of(const Location& at) { return at.store.endpoint + "/" + at.store.bucket + "/" + at.key; }

  // A tenant's store or etcd may answer with anything, and must not take the operator's node with it.
  void limit_memory() const {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    constexpr rlim_t kForFirstTask = rlim_t{1} << 30;
    constexpr rlim_t kForEachFurther = rlim_t{32} << 20;  // a change log's stacks, and its backlog at most
    rlimit limit{};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = std::min(limit.rlim_max, kForFirstTask + (kForEachFurther * (entries_.size() - 1)));
    setrlimit(RLIMIT_DATA, &limit);
#endif
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Entry> entries_;
};

class LineReader {
 public:
  explicit LineReader(const FileDescriptor& socket) : socket_(socket) {}

  // No value at the end.
  std::optional<std::string> next() {
    while (!pending_.contains('\n')) {
      const auto more = read_within(1h, socket_);
      if (!more) return std::nullopt;
      pending_ += *more;
    }
    std::string line = pending_.substr(0, pending_.find('\n'));
    pending_ = pending_.substr(line.size() + 1);
    return line;
  }

 private:
  const FileDescriptor& socket_;
  std::string pending_;
};

// Returns once the operator has hung up and the task has ended. If that takes more than `grace`, it ends the process.
void serve(const FileDescriptor& socket, TaskList& tasks, Duration grace) {
  LineReader input(socket);
  const Result<Task> task = decode_task(input.next().value_or(""));
  std::mutex output;
  const auto say = [&](const auto& answer) {
    const std::scoped_lock lock(output);
    (void)socket.write_all(encode(answer) + '\n');
  };
  Requests requests(say);
  std::stop_source stop;
  const std::future<void> running = std::async(std::launch::async, [&, token = stop.get_token()] {
    Result<Outcome> outcome = task.transform([](const Task&) { return Outcome{}; });
    if (task) {
      tasks.begin(task->location, token);
      if (const auto ran = contain([&] { outcome = perform(*task, say, token, requests); }); !ran)
        outcome = fail(ran.error());
      tasks.end(token);
    }
    say(outcome);
  });
  while (const auto answer = input.next()) requests.hear(*answer);
  stop.request_stop();
  if (running.wait_for(grace) == std::future_status::timeout) std::_Exit(1);
}

// Each change log has seven threads, and malloc would let each hold on to the most that it ever needed.
void economize() {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
#endif
}

}  // namespace

// Both end without destroying static objects, which the SDKs' threads still use.
void serve_one_task() {
  TaskList tasks;
  serve(FileDescriptor(STDIN_FILENO), tasks, kGraceAlone);
  std::_Exit(0);
}

void serve_many_tasks(bool ambient) {
  economize();
  if (!ambient) store::forgo_ambient_identity();
  TaskList tasks;
  const FileDescriptor control(STDIN_FILENO);
  while (FileDescriptor socket = accept_socket(control))
    std::thread([&tasks, socket = std::move(socket)] { serve(socket, tasks, kGraceAmongOthers); }).detach();
  std::_Exit(0);
}

}  // namespace etcdop::backup
