#pragma once

#include "sim/world.h"

namespace etcdop::sim {

// Under `TLS.auto`, short enough that a history meets a rotation.
inline constexpr Duration kCaValidity = 30min;

// What the user wants, from which the spec is written.
struct Wish {
  enum class Flaw { None, MissingImage, CrashingImage, CrashingPod, Unschedulable, StuckSidecar, Refused, Invalid };

  enum class Tls { Off, Auto, Static };

  int size = 3;
  api::Version version;
  std::string storage_class;  // empty means no PVCs
  int gigabytes = 1;
  int pod_edits = 0;
  bool anti_affinity = false;
  bool delete_volumes = false;
  bool hibernate = false;
  bool paused = false;
  bool automatic = false;  // recovery
  bool has_backup = false;
  bool bounds_loss = false;
  bool keeps_copies_briefly = false;
  bool omits_storage = false;  // which is then the default, until it is edited
  bool standby = false;
  Tls tls = Tls::Off;
  Flaw flaw = Flaw::None;
};

api::Version random_version(Dice& dice);
Wish random_wish(World& world);

// Writes the spec, through the real parser, and creates the EtcdCluster if there is none.
void apply(World& world, const Wish& wish);
// Replaces any EtcdRestore by one of a good backup.
void request_restore(World& world);
bool is_restoring(const World& world);

// How a cluster that has come to rest differs from the wish. Empty if it does not.
std::string shortfall(World& world, const Wish& wish);

}  // namespace etcdop::sim
