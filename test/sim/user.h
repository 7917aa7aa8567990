#pragma once

#include "sim/wish.h"

namespace etcdop::sim {

// Once the faults have stopped, does what the status asks of a person, if the true state calls for it.
class User {
 public:
  User(World& world, Wish& wish) : world_(world), wish_(wish) {}

  // Tells whether there was anything to do.
  bool follow_status(Duration waited);

  // Soon, since an edit that lowers protection is meant where the user has made it.
  bool approve_edit();

 private:
  std::optional<Excuse> act(Duration waited);
  bool approve(const std::string& what);
  bool raise_version();
  bool insist_on_version();
  bool end_hibernation(Duration waited);
  bool put_tls_back();
  bool let_standby_replace();
  bool promote_for_restore();
  bool choose_data();
  bool restore();

  World& world_;
  Wish& wish_;
};

// Of a condition of the EtcdCluster.
Reason reason_of(const World& world, Type type);

}  // namespace etcdop::sim
