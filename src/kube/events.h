#pragma once

#include <compare>
#include <memory>
#include <string>

#include "kube/client.h"

namespace etcdop::kube {

struct ObjectReference {
  std::string api_version;
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;

  auto operator<=>(const ObjectReference&) const = default;
};

// Writes core/v1 Events from a thread of its own, so that recording never blocks or fails. A repeated event raises
// the count of the first. Events are dropped, with a line in the log, when the API server cannot take them.
class EventRecorder {
 public:
  // `component` and `instance` name the program and its pod.
  EventRecorder(const Client& client, std::string component, std::string instance);
  // Spends up to two seconds on the events still waiting.
  ~EventRecorder();

  void normal(ObjectReference object, std::string reason, std::string message);
  void warning(ObjectReference object, std::string reason, std::string message);

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

}  // namespace etcdop::kube
