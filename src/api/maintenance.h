#pragma once

#include <cstdint>

#include "api/reader.h"

namespace etcdop::api {

// `spec.maintenance`, of an EtcdCluster or an ExternalEtcd.
struct MaintenancePolicy {
  bool defragment = true;
  int min_waste_percent = 45;
  std::int64_t min_size = 100 << 20;
  bool compact = false;
  Duration keep = 1h;
  std::optional<bool> compact_on_no_space;

  // Than `keep`, where nothing else holds the database under its quota.
  [[nodiscard]] bool may_keep_less() const { return compact_on_no_space.value_or(compact); }

  bool operator==(const MaintenancePolicy&) const = default;
};

MaintenancePolicy read_maintenance_policy(Reader maintenance, bool compacts_by_default);

}  // namespace etcdop::api
