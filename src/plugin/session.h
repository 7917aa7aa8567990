#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/condition.h"
#include "base/json.h"
#include "controller/runtime/controller.h"
#include "plugin/command.h"
#include "plugin/terminal.h"

namespace etcdop::plugin {

using api::Reason;
using Type = api::ConditionType;

// A command line, and the Kubernetes that it names.
class Session {
 public:
  static Result<Session> open(const Arguments& arguments);

  const Arguments& arguments;
  const kube::Client kube;
  const std::string ns;

  [[nodiscard]] Session in_namespace(std::string other) const { return {arguments, kube, std::move(other)}; }
  [[nodiscard]] Result<std::vector<Json>> list(kube::Resource resource, const kube::Selector& selector = {}) const;
  // The EtcdCluster or ExternalEtcd that the command line names, or the namespace's only one.
  [[nodiscard]] Result<Json> any_cluster() const;
  // The same, but an ExternalEtcd is refused.
  [[nodiscard]] Result<Json> cluster() const;
  // How to run kubectl on this namespace, for advice.
  [[nodiscard]] std::string kubectl(const std::string& words) const;

  // Hands the object to `is_done` again and again, until that holds or fails, or --timeout is up. Returns the object.
  // `afterwards` is what the user should know if the waiting ends early.
  [[nodiscard]] Result<Json> follow(kube::Resource resource, const std::string& name, const std::string& afterwards,
                                    const std::function<Result<bool>(const Json&, Progress&)>& is_done) const;
};

// Prints a command's result in the form that was asked for.
Result<> print(const Arguments& arguments, const Json& json, const std::string& text);

// The objects in the files, folders and standard input that --filename names, read by kubectl with no server.
Result<std::vector<Json>> read_manifests(const Arguments& arguments);

std::string name_of(const Json& object);
// Whether it is this kind of the operator's API group.
bool is_kind(const Json& object, std::string_view kind);
// Unknown if the status has none.
api::Condition condition_of(const Json& object, Type type);
inline bool holds(const Json& object, Type type) { return condition_of(object, type).holds; }
bool is_ready(const Json& pod);
// For a cluster that does not serve, such as "example is hibernating".
std::string why_not_serving(const Json& cluster);
// What the operator is doing to the cluster, or waiting for.
std::string doing_of(const Json& cluster);
// How `key` is spelt in `object`, since the operator takes any letter case.
std::string key_in(const Json& object, const std::string& key);

}  // namespace etcdop::plugin
