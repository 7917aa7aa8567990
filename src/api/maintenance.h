#pragma once

#include <cstdint>

#include "api/reader.h"

namespace etcdop::api {

// `spec.maintenance`, of an EtcdCluster or an ExternalEtcd.
struct MaintenancePolicy {
  bool defragment = true;
  int min_waste_percent = 45;
  std::int64_t min_size = 100 << 20;
  bool compact_on_no_space = false;

  bool operator==(const MaintenancePolicy&) const = default;
};

MaintenancePolicy read_maintenance_policy(Reader maintenance);

}  // namespace etcdop::api
