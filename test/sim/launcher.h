#pragma once

#include "sim/world.h"

// The launcher's side of protocol/launcher.h.
namespace etcdop::sim {

void step_launcher(World& world, Pod& pod);

// Starts etcd if there is data, or else sets the launcher status.
void look_at_volume(World& world, Pod& pod);
// It has been told to stop, and serves on because its pod has the only copy of the data.
bool is_holding(const World& world, const Launcher& launcher);

}  // namespace etcdop::sim
