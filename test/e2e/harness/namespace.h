#pragma once

#include <string>
#include <vector>

#include "e2e/harness/command.h"
#include "e2e/harness/object.h"
#include "kube/client.h"

namespace etcdop::e2e {

inline constexpr kube::Resource kClusters{"etcd.database.coreos.com/v1beta2", "etcdclusters"};
inline constexpr char kOperatorImage[] = "etcd-operator:dev";
inline constexpr char kInitImage[] = "etcd-launcher:dev";

// The sandbox's API server, as its administrator.
const kube::Client& kubernetes();

// An object that has no namespace. False as a bool when there is none.
Object get_global(kube::Resource resource, const std::string& name);

// Applies deploy/crds, unless Kubernetes already has every kind in it.
void install_definitions();
// Also deletes every object of these kinds, so it is only for tests that run alone.
void remove_definitions();

// A new namespace that enforces `restricted` Pod Security, and is deleted with this object.
//
// What a user would type goes through kubectl and helm. Looking goes straight to the API, which is far cheaper.
class Namespace {
 public:
  // The name is `prefix` and a random ending.
  explicit Namespace(const std::string& prefix);
  Namespace(const Namespace&) = delete;
  Namespace& operator=(const Namespace&) = delete;
  ~Namespace();

  [[nodiscard]] const std::string& name() const { return name_; }

  // Installs or upgrades the chart, with options such as "--set replicaCount=2", and waits until it leads.
  // A cluster that names no storage gets an emptyDir, which is the harder case to heal, unless the options say
  // otherwise.
  void install_operator(const std::string& helm_options = "") const;
  void stop_operator() const;
  void start_operator() const;
  [[nodiscard]] std::vector<Object> operator_pods() const;
  // Waits until a running pod holds the operator's lock, and returns it.
  Object leading_operator() const;

  // `arguments` is a bash command line. The first must succeed, and returns what kubectl printed.
  std::string kubectl(const std::string& arguments, const std::string& input = "") const;
  [[nodiscard]] Outcome try_kubectl(const std::string& arguments, const std::string& input = "") const;
  void apply(const std::string& manifest) const;

  // False as a bool when there is no such object.
  [[nodiscard]] Object get(kube::Resource resource, const std::string& name) const;
  [[nodiscard]] std::vector<Object> list(kube::Resource resource, const std::string& labels = "") const;
  // Each event about the object of this name, as "reason: message".
  [[nodiscard]] Names events(const std::string& name) const;
  void wait_for_event(const std::string& name, const std::string& reason, const std::string& text = "") const;
  [[nodiscard]] std::string log(const std::string& pod, const std::string& query = "") const;

  // Statuses, objects, events and logs: all that is needed to understand a failure.
  [[nodiscard]] std::string describe() const;

 private:
  std::string name_;
};

}  // namespace etcdop::e2e
