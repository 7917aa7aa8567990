#include "api/maintenance.h"

namespace etcdop::api {

MaintenancePolicy read_maintenance_policy(Reader maintenance, bool compacts_by_default) {
  MaintenancePolicy policy;
  Reader defragment = maintenance.object("defragment");
  policy.defragment = defragment.boolean("enabled").value_or(policy.defragment);
  policy.min_waste_percent =
      static_cast<int>(defragment.integer("minWastePercent", 1, 99).value_or(policy.min_waste_percent));
  policy.min_size = defragment.quantity("minSize").value_or(policy.min_size);
  Reader compaction = maintenance.object("compaction");
  policy.compact = compaction.boolean("enabled").value_or(compacts_by_default || compaction.present());
  policy.keep = compaction.duration("keep").value_or(policy.keep);
  policy.compact_on_no_space = maintenance.boolean("compactOnNoSpace");
  return policy;
}

}  // namespace etcdop::api
