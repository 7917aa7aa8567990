#include "kube/namespace_set.h"

#include "base/json.h"
#include "base/log.h"

namespace etcdop::kube {

NamespaceSet::NamespaceSet(Client client, std::string labels)
    : watcher_(
          std::move(client), {.resource = kNamespaces, .selector = {.labels = std::move(labels)}},
          {.changed = [this](const Json& object) { set(string_at(object, {"metadata", "name"}), true); },
           .deleted = [this](const std::string&, const std::string& name, const std::string&) { set(name, false); },
           .failed = [](const Error& error) { log::warning("cannot watch namespaces", {{"error", error.message}}); }}) {
}

bool NamespaceSet::contains(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return names_.contains(name);
}

std::stop_token NamespaceSet::until_changed() const {
  const std::scoped_lock lock(mutex_);
  return changed_.get_token();
}

void NamespaceSet::set(const std::string& name, bool selected) {
  std::unique_lock lock(mutex_);
  if (selected ? !names_.insert(name).second : names_.erase(name) == 0) return;
  std::stop_source waiting = std::exchange(changed_, {});
  lock.unlock();
  log::info(selected ? "the namespace is selected" : "the namespace is no longer selected", {{"namespace", name}});
  waiting.request_stop();
}

}  // namespace etcdop::kube
