#pragma once

#include <mutex>
#include <set>
#include <stop_token>
#include <string>

#include "kube/watcher.h"

namespace etcdop::kube {

// The namespaces whose labels match a selector, as they come and go. Empty until they have been listed.
class NamespaceSet {
 public:
  NamespaceSet(Client client, std::string labels);

  [[nodiscard]] bool contains(const std::string& name) const;
  // Stop is requested on it when a namespace next joins or leaves.
  [[nodiscard]] std::stop_token until_changed() const;

 private:
  void set(const std::string& name, bool selected);

  mutable std::mutex mutex_;
  std::set<std::string> names_;
  std::stop_source changed_;
  Watcher watcher_;  // last, so that it stops first
};

}  // namespace etcdop::kube
