#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "backup/change_log.h"

namespace etcdop::backup {

// Downloads segments side by side, a bounded way ahead of their reader. Most are tiny, so one at a time would spend
// all its time waiting for the store.
class Prefetch {
 public:
  // `spans` must outlive it.
  Prefetch(const store::Config& config, const std::vector<Span>& spans);

  // The stored bytes of each, in order.
  Result<std::string> next();

 private:
  void run(Result<std::unique_ptr<store::Store>> store, const std::stop_token& stop);

  const std::vector<Span>& spans_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::size_t started_ = 0;
  std::size_t taken_ = 0;
  std::int64_t bytes_ahead_ = 0;
  std::map<std::size_t, Result<std::string>> done_;
  std::vector<std::jthread> threads_;
};

}  // namespace etcdop::backup
