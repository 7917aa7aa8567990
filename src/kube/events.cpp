#include "kube/events.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <format>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "base/json.h"
#include "base/log.h"

namespace etcdop::kube {
namespace {

constexpr std::size_t kMostWaiting = 1000;
constexpr std::size_t kMostRemembered = 256;
constexpr int kMostAttempts = 4;
constexpr Duration kFlushTimeout = 2s;

std::string new_name(const std::string& object_name) {
  constexpr std::size_t kLongestPrefix = 230;
  std::string prefix = object_name.substr(0, kLongestPrefix);
  while (prefix.ends_with('-') || prefix.ends_with('.')) prefix.pop_back();
  return std::format("{}.{:x}", prefix, std::chrono::system_clock::now().time_since_epoch().count());
}

}  // namespace

struct Event {
  ObjectReference object;
  std::string type;
  std::string reason;
  std::string message;

  bool operator==(const Event&) const = default;
};

struct Series {
  Event event;
  int count = 1;
  Time first;
  Time last;
  std::string name;  // of the Event object, once there is one
};

class EventRecorder::Writer {
 public:
  Writer(const Client& client, std::string component, std::string instance)
      : client_(client.with_stop(abandon_.get_token())),
        component_(std::move(component)),
        instance_(std::move(instance)),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  ~Writer() {
    thread_.request_stop();
    drained_.get_future().wait_for(kFlushTimeout);
    abandon_.request_stop();
  }

  void record(Event event) {
    const Time now = wall_time();
    const std::scoped_lock lock(mutex_);
    if (const auto same = std::ranges::find(waiting_, event, &Series::event); same != waiting_.end()) {
      ++same->count;
      same->last = now;
    } else if (waiting_.size() < kMostWaiting) {
      waiting_.push_back({.event = std::move(event), .first = now, .last = now});
      wake_.notify_one();
    } else {
      log::debug("too many events are waiting, so one is dropped", {{"reason", event.reason}});
    }
  }

 private:
  void run(const std::stop_token& stop) {
    while (!abandon_.stop_requested()) {
      std::unique_lock lock(mutex_);
      if (!wake_.wait(lock, stop, [this] { return !waiting_.empty(); })) break;
      Series next = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      deliver(fold(std::move(next)));
    }
    drained_.set_value();
  }

  // Adds to the series of the same event, if one is remembered.
  Series& fold(Series series) {
    if (const auto earlier = std::ranges::find(written_, series.event, &Series::event); earlier != written_.end()) {
      series.count += earlier->count;
      series.first = earlier->first;
      series.name = earlier->name;
      written_.erase(earlier);
    }
    if (written_.size() == kMostRemembered) written_.pop_back();
    return written_.emplace_front(std::move(series));
  }

  void deliver(Series& series) {
    Result<> result = write(series);
    for (int failures = 1; failures < kMostAttempts && failed_with(result, Code::Unavailable); ++failures) {
      if (!pause_for(backoff(failures, 250ms, 2s), abandon_.get_token())) break;
      result = write(series);
    }
    // A missing right would otherwise fill the log.
    const auto report = is_failing_ ? log::debug : log::warning;
    if (!result) report("cannot write an event", {{"reason", series.event.reason}, {"error", result.error().message}});
    is_failing_ = !result;
  }

  Result<> write(Series& series) {
    const ObjectReference& object = series.event.object;
    const std::string ns = object.ns.empty() ? "default" : object.ns;
    if (series.name.empty()) {
      series.name = new_name(object.name);
    } else {
      const auto patched = client_.patch(kEvents, ns, series.name,
                                         {{"count", series.count}, {"lastTimestamp", format_time(series.last)}});
      if (patched) return {};
      // Events expire after an hour, and one whose creation timed out may never have existed.
      if (patched.error().code != Code::NotFound) return fail(patched.error());
    }
    const Json involved = {{"apiVersion", object.api_version},
                           {"kind", object.kind},
                           {"namespace", object.ns},
                           {"name", object.name},
                           {"uid", object.uid}};
    const Json event = {{"apiVersion", "v1"},
                        {"kind", "Event"},
                        {"metadata", {{"name", series.name}, {"namespace", ns}}},
                        {"involvedObject", involved},
                        {"type", series.event.type},
                        {"reason", series.event.reason},
                        {"message", series.event.message},
                        {"count", series.count},
                        {"firstTimestamp", format_time(series.first)},
                        {"lastTimestamp", format_time(series.last)},
                        {"source", {{"component", component_}}},
                        {"reportingComponent", component_},
                        {"reportingInstance", instance_}};
    RETURN_IF_ERROR(client_.create(kEvents, ns, event));
    return {};
  }

  std::stop_source abandon_;
  const Client client_;
  const std::string component_;
  const std::string instance_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Series> waiting_;

  // The thread's own.
  std::list<Series> written_;  // newest first
  bool is_failing_ = false;

  std::promise<void> drained_;
  std::jthread thread_;
};

EventRecorder::EventRecorder(const Client& client, std::string component, std::string instance)
    : writer_(std::make_unique<Writer>(client, std::move(component), std::move(instance))) {}

EventRecorder::~EventRecorder() = default;

void EventRecorder::normal(ObjectReference object, std::string reason, std::string message) {
  writer_->record({std::move(object), "Normal", std::move(reason), std::move(message)});
}

void EventRecorder::warning(ObjectReference object, std::string reason, std::string message) {
  writer_->record({std::move(object), "Warning", std::move(reason), std::move(message)});
}

}  // namespace etcdop::kube
