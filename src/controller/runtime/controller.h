#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/names.h"
#include "controller/runtime/work_queue.h"
#include "etcd/client.h"
#include "kube/client.h"
#include "kube/events.h"
#include "kube/watcher.h"

namespace etcdop::controller {

class Metrics;

inline constexpr kube::Resource kClusters{api::kApiVersion, "etcdclusters"};
inline constexpr kube::Resource kBackups{api::kApiVersion, "etcdbackups"};
inline constexpr kube::Resource kRestores{api::kApiVersion, "etcdrestores"};
inline constexpr kube::Resource kQueries{api::kApiVersion, "etcdqueries"};
inline constexpr kube::Resource kExternalEtcds{api::kApiVersion, "externaletcds"};
inline constexpr kube::Resource kUsers{api::kApiVersion, "etcdusers"};

Key key_of(const Json& object);

// Which objects in the watched namespaces are this operator's, where several share a Kubernetes.
struct Selection {
  std::string labels;                              // a label selector; empty selects all
  const kube::NamespaceSet* namespaces = nullptr;  // null selects all

  // What an object that is made on behalf of `object` needs to be selected too. Other labels must not be copied:
  // a GitOps tool would find its own among them, and prune the object.
  [[nodiscard]] std::map<std::string, std::string> labels_to_inherit(const Json& object) const;
};

// What a controller is given. All of it outlives the controller.
struct Context {
  kube::Client kube;
  kube::EventRecorder& events;
  etcd::Pool& pool;
  Metrics& metrics;
  std::string own_namespace;
  std::vector<std::string> namespaces;  // to serve; one empty name means all
  // Whether the controller's lock is still held. Ask before each change.
  std::function<bool()> may_act;
  Selection selection;
  std::vector<std::string> tenant_ranges;  // of addresses that every namespace may have the operator dial

  // For following one of our own kinds in one of `namespaces`.
  [[nodiscard]] kube::Watcher::Options watching(kube::Resource kind, std::string ns) const;
};

// One of the operator's three controllers. It is made when its lock is won, works on threads of its own, and has
// stopped acting when its destructor returns.
class Controller {
 public:
  virtual ~Controller() = default;
  // It has listed its objects, so their CRD is there.
  [[nodiscard]] virtual bool ready() const = 0;
};

}  // namespace etcdop::controller
