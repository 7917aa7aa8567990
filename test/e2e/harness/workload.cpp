#include "e2e/harness/workload.h"

#include <algorithm>
#include <format>
#include <set>

#include "e2e/harness/wait.h"

namespace etcdop::e2e {

std::uint64_t chosen_seed() {
  const char* given = std::getenv("E2E_SEED");
  const std::uint64_t seed = given != nullptr ? std::stoull(given) : std::random_device()();
  step("E2E_SEED=" + std::to_string(seed));
  return seed;
}

std::vector<etcd::KeyValue> items_of(const etcd::Client& client, std::int64_t revision) {
  return must(client.range(etcd::KeyRange::all(), {.revision = revision})).items;
}

bool has_short_lease(const etcd::Client& client) {
  return std::ranges::any_of(must(client.leases()),
                             [&](etcd::LeaseId lease) { return must(client.lease_lifetime(lease)) < 1min; });
}

void Workload::run(int steps) {
  for (int step = 0; step < steps; ++step) {
    const std::int64_t kind = below(100);
    if (kind < 55) put(std::string(below(200), static_cast<char>(dice_())));
    if (kind >= 55 && kind < 80) transact();
    if (kind >= 80 && kind < 88) must(client_.erase(etcd::KeyRange::prefix(key())));
    // Some expire by themselves, and take their keys along.
    if (kind >= 88) leases_.push_back(must(client_.grant_lease(below(2) == 0 ? 2s : 1h)));
  }
  put(std::string(1 << 20, static_cast<char>(dice_())));
  for (int batch = 0; batch < 4; ++batch) {
    std::vector<etcd::Operation> changes;
    changes.reserve(100);
    for (int index = 0; index < 100; ++index)
      changes.push_back(etcd::Operation::put(std::format("wide/{}/{}", batch, index), ""));
    must(client_.commit(changes));
  }
  must(client_.erase(etcd::KeyRange::prefix("wide/")));
}

void Workload::put(const std::string& value) {
  const etcd::LeaseId lease = !leases_.empty() && below(3) == 0 ? leases_[below(std::ssize(leases_))] : 0;
  if (const auto put = client_.put(key(), value, lease); !failed_with(put, Code::NotFound)) must(put);
}

void Workload::transact() {
  std::set<std::string> keys;
  for (std::int64_t count = 1 + below(8); count > 0; --count) keys.insert(key());
  std::vector<etcd::Operation> changes;
  changes.reserve(keys.size());
  for (const std::string& name : keys)
    changes.push_back(below(3) == 0 ? etcd::Operation::erase({name}) : etcd::Operation::put(name, "in a transaction"));
  must(client_.commit(changes));
}

}  // namespace etcdop::e2e
