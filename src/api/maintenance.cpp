#include "api/maintenance.h"

namespace etcdop::api {

MaintenancePolicy read_maintenance_policy(Reader maintenance) {
  MaintenancePolicy policy;
  Reader defragment = maintenance.object("defragment");
  policy.defragment = defragment.boolean("enabled").value_or(policy.defragment);
  policy.min_waste_percent =
      static_cast<int>(defragment.integer("minWastePercent", 1, 99).value_or(policy.min_waste_percent));
  policy.min_size = defragment.quantity("minSize").value_or(policy.min_size);
  policy.compact_on_no_space = maintenance.boolean("compactOnNoSpace").value_or(false);
  return policy;
}

}  // namespace etcdop::api
