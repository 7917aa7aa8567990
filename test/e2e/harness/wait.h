#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "base/result.h"
#include "base/time.h"

namespace etcdop::e2e {

// A story cannot go on after a step that failed, so the harness throws this, and GoogleTest reports it.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void require(bool holds, const std::string& otherwise);

template <typename T>
T must(Result<T> result) {
  if (!result) throw Failure(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// Prints a line of the story, after the time of day that the logs use.
void step(const std::string& what);

// Only a failing test waits this long. It leaves room for a busy machine and for a cached DNS miss or two.
inline constexpr Duration kTimeout = 180s;

// Waits until `holds`. A Failure inside it means "not yet", and the last one is reported.
void eventually(const std::string& what, const std::function<bool()>& holds, Duration timeout = kTimeout);

// Fails if `holds` is false at any look during `span`. For showing that something does not happen.
void throughout(Duration span, const std::string& what, const std::function<bool()>& holds);

// How often both look. The benchmark shortens it.
void set_poll_interval(Duration interval);

}  // namespace etcdop::e2e
