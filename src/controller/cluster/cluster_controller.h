#pragma once

#include <memory>

#include "controller/runtime/controller.h"
#include "controller/storage/location.h"
#include "plan/plan.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {

// Which clusters in the watched namespaces are this operator's, by their scope annotation.
enum class Scope {
  Unannotated,        // the legacy operator's rule for a namespaced operator
  ClusterWide,        // and for one with --cluster-wide
  AllButClusterWide,  // for namespaces that were chosen by name
};

bool serves(Scope scope, const std::optional<std::string>& annotation);

struct ClusterOptions {
  Scope scope = Scope::Unannotated;
  plan::Settings settings;
  plan::Platform platform;
  BackupOptions backup;
};

// Observes, plans and acts for each EtcdCluster, whenever anything about it changes.
std::unique_ptr<Controller> start_cluster_controller(Context context, const ClusterOptions& options);

}  // namespace etcdop::controller
