#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include <optional>
#include "kube/client.h"

namespace etcdop::kube {

class NamespaceSet;

// Follows a collection on a thread of its own, from construction until destruction.
// It keeps only each object's name, UID and version; callers keep what they need in their own structs.
class Watcher {
 public:
  struct Options {
    Resource resource;
    std::string ns;  // empty means all
    Selector selector;
    // A watch that is silent for this long has a dead connection.
    Duration stall_timeout = 150s;
    Duration first_retry = 200ms;
    Duration longest_retry = 10s;
    Duration refused_retry = 30s;           // after Forbidden or NotFound, which wait for a person
    std::optional<Duration> missing_retry;  // takes its place after NotFound
    // If set, objects in other namespaces count as absent. It must outlive the watcher.
    const NamespaceSet* namespaces = nullptr;
  };

  // All are called on the watcher's thread, one at a time. Any may be left out.
  struct Handlers {
    // An object is new or has changed. A new list skips those that have not.
    std::function<void(const Json& object)> changed;
    // An object is gone, or no longer selected. One made again under its name is reported deleted first.
    std::function<void(const std::string& ns, const std::string& name, const std::string& uid)> deleted;
    // A whole list has been handed over.
    std::function<void()> synced;
    // A list or a watch failed, and will be tried again. Forbidden is a missing right, NotFound a missing CRD.
    std::function<void(const Error& error)> failed;
  };

  Watcher(Client client, Options options, Handlers handlers);

  // Whether a whole list has ever been handed over.
  [[nodiscard]] bool has_synced() const { return has_synced_; }

 private:
  struct Seen {
    std::string uid;
    std::string version;
  };
  using Key = std::pair<std::string, std::string>;  // namespace and name

  void run(const std::stop_token& stop);
  Result<> follow(const std::stop_token& stop);
  Result<> list(const Client& client);
  Result<> watch(const Client& client);
  Result<> handle_event(std::string_view line);
  [[nodiscard]] bool admits(const Json& object) const;
  Key observe(const Json& object);
  void forget(const Key& key);

  Client client_;
  Options options_;
  Handlers handlers_;
  std::map<Key, Seen> seen_;
  std::string version_;                 // where the next watch resumes; empty calls for a list
  std::stop_token namespaces_changed_;  // since the last list
  std::atomic<bool> has_synced_ = false;
  std::jthread thread_;  // last, so that it stops before the rest is destroyed
};

}  // namespace etcdop::kube
