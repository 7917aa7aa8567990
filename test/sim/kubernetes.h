#pragma once

#include "sim/world.h"

namespace etcdop::sim {

// The scheduler, the kubelets, and the controllers for nodes, PVCs, PDBs and garbage.
void step_kubernetes(World& world);

void delete_pod(World& world, Pod& pod);
// The Eviction API. Tells whether the PDB allowed it; the deletion follows a moment later.
bool evict(World& world, Pod& pod);

}  // namespace etcdop::sim
