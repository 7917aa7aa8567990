#include "backup/worker/prefetch.h"

#include "backup/worker/replay_plan.h"

namespace etcdop::backup {
namespace {

constexpr std::size_t kMostThreads = 16;
constexpr std::size_t kSegmentsPerThread = 8;  // below which a connection costs more than it saves
constexpr std::int64_t kMostBytesAhead = 16 << 20;

}  // namespace

Prefetch::Prefetch(const store::Config& config, const std::vector<Span>& spans) : spans_(spans) {
  while (threads_.size() < kMostThreads && threads_.size() * kSegmentsPerThread < spans.size()) {
    threads_.emplace_back(
        [this, store = open_store(config)](const std::stop_token& stop) mutable { run(std::move(store), stop); });
  }
}

void Prefetch::run(Result<std::unique_ptr<store::Store>> store, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return bytes_ahead_ < kMostBytesAhead; }) && !stop.stop_requested() &&
         started_ < spans_.size()) {
    const std::size_t index = started_++;
    bytes_ahead_ += spans_[index].size;
    lock.unlock();
    auto bytes = store ? download(**store, spans_[index]) : fail(store.error());
    lock.lock();
    done_.emplace(index, std::move(bytes));
    changed_.notify_all();
  }
}

Result<std::string> Prefetch::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return done_.contains(taken_); });
  bytes_ahead_ -= spans_[taken_].size;
  changed_.notify_all();
  return std::move(done_.extract(taken_++).mapped());
}

}  // namespace etcdop::backup
