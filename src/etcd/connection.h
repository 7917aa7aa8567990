#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "etcd/types.h"

namespace grpc {
class Channel;
}

namespace etcdop::etcd {

using Deadline = std::chrono::steady_clock::time_point;

// One gRPC call, in encoded messages.
struct Exchange {
  std::string method;  // such as "KV/Put"
  std::string request;
  std::function<Result<>(const std::string& response)> receive;
  Deadline deadline;  // for the first response, and for the whole of a call that is not a stream
  bool is_stream = false;
  std::optional<Duration> stall_timeout;  // between a stream's responses
  bool is_watch = false;                  // keeps our side open, and ends when the member loses its leader
  std::stop_token stop;
  Duration gather{};  // how long to let responses pile up, once all that had come have been read
};

// The gRPC channel to one target, and its login token. Safe to share between threads.
class Connection {
 public:
  Connection(Target target, int largest_message) : target_(std::move(target)), largest_message_(largest_message) {}

  [[nodiscard]] const Target& target() const { return target_; }

  // With an empty `token` the call is anonymous.
  Result<> exchange(const Exchange& exchange, const std::string& token);

  // Keeps the token. A call that is under way keeps its channel.
  void hang_up_if_idle();

  [[nodiscard]] std::string token() const;
  void set_token(std::string token);

 private:
  std::shared_ptr<grpc::Channel> channel();
  void discard(const std::shared_ptr<grpc::Channel>& channel);

  const Target target_;
  const int largest_message_;
  mutable std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
  Deadline idle_from_;
  std::string token_;
};

// The connections used last. One that is pushed out closes when its calls have ended.
class ConnectionCache {
 public:
  ConnectionCache(std::size_t capacity, int largest_message) : capacity_(capacity), largest_message_(largest_message) {}

  std::shared_ptr<Connection> get(const Target& target);
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] int largest_message() const { return largest_message_; }

 private:
  const std::size_t capacity_;
  const int largest_message_;
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<Connection>> newest_first_;
};

}  // namespace etcdop::etcd
