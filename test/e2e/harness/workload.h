#pragma once

#include <random>
#include <vector>

#include "etcd/client.h"

namespace etcdop::e2e {

// E2E_SEED, or else a new one. It is printed, so that a run can be repeated.
std::uint64_t chosen_seed();

// Every key with its value, version and revisions. Revision 0 is the present.
std::vector<etcd::KeyValue> items_of(const etcd::Client& client, std::int64_t revision = 0);

// Whether a lease of a Workload may still expire, and take a revision.
bool has_short_lease(const etcd::Client& client);

// Random puts, transactions, range deletes and leases.
class Workload {
 public:
  Workload(etcd::Client client, std::uint64_t seed) : client_(std::move(client)), dice_(seed) {}

  // It ends with a value of 1 MiB, and a delete of more keys than a transaction may name.
  void run(int steps);
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(dice_() % limit); }

 private:
  std::string key() { return "k" + std::to_string(below(60)); }
  void put(const std::string& value);
  void transact();

  etcd::Client client_;
  std::mt19937_64 dice_;
  std::vector<etcd::LeaseId> leases_;
};

}  // namespace etcdop::e2e
