#include "controller/runtime/controller.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace etcdop::controller {

Key key_of(const Json& object) {
  return {string_at(object, {"metadata", "namespace"}), string_at(object, {"metadata", "name"})};
}

kube::Watcher::Options Context::watching(kube::Resource kind, std::string ns) const {
  // A CRD that is installed together with the operator should be noticed at once.
  return {.resource = kind,
          .ns = std::move(ns),
          .selector = {.labels = selection.labels},
          .missing_retry = 2s,
          .namespaces = selection.namespaces};
}

std::map<std::string, std::string> Selection::labels_to_inherit(const Json& object) const {
  std::string words = labels;
  std::ranges::replace_if(words, [](char letter) { return std::string_view("!=<>() ").contains(letter); }, ',');
  const std::vector<std::string> named = split(words, ',');
  auto inherited = string_map_at(object, {"metadata", "labels"});
  std::erase_if(inherited, [&](const auto& label) { return !std::ranges::contains(named, label.first); });
  return inherited;
}

}  // namespace etcdop::controller
