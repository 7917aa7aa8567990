#include "chaos/faults.h"

#include <format>
#include <ranges>
#include <thread>

#include "e2e/harness/damage.h"
#include "e2e/harness/wait.h"

namespace etcdop::chaos {
namespace {

void command(const std::string& line) {
  e2e::step("$ " + line);
  e2e::run(line);
}

}  // namespace

void Faults::strike(const e2e::Cluster& cluster) {
  const std::vector<std::function<void()>> kinds{
      [&] { lose_pods(cluster, 1, /*gracefully=*/true); },
      [&] { lose_pods(cluster, 1, /*gracefully=*/false); },
      [&] { lose_pods(cluster, 2 + dice_.below(4), dice_.below(2) == 0); },
      [&] { lose_node("power-off", "power-on"); },
      [&] { lose_node("unplug", "replug"); },
      [&] { drain_node(); },
      [&] { lose_operator(); },
      [&] { lose_store(); },
      [&] { slow_store(); },
      [&] { fill_disk(cluster); },
      [&] { freeze_api_server(); },
  };
  dice_.one_of(kinds)();
}

void Faults::end_all() {
  for (const auto& fix : std::views::reverse(mends_)) fix();
  mends_.clear();
}

void Faults::lose_pods(const e2e::Cluster& cluster, std::size_t most, bool gracefully) {
  const std::size_t first = dice_.below(60);
  const e2e::Names names = e2e::names_of(cluster.pods());
  for (std::size_t index = 0; index < std::min(most, names.size()); ++index) {
    const std::string& name = names[(first + index) % names.size()];
    if (gracefully)
      ns_.kubectl("delete pod --wait=false --ignore-not-found " + name);
    else
      cluster.kill_pods({name});
  }
}

void Faults::lose_node(const std::string& fault, const std::string& fix) {
  const std::string node = any_node();
  // A node that is off has no cable to pull.
  command(std::format("sandbox power-on {0} && sandbox {1} {0}", node, fault));
  mends_.emplace_back([=] { command(std::format("sandbox power-on {0} && sandbox {1} {0}", node, fix)); });
}

// It goes on beside the other faults, for as far as the PDBs let it.
void Faults::drain_node() {
  const std::string node = any_node();
  e2e::step("Drain " + node);
  const auto drain = std::make_shared<e2e::Process>("exec kubectl drain --delete-emptydir-data " + node);
  mends_.emplace_back([=] {
    drain->kill();
    command("kubectl uncordon " + node);
  });
}

void Faults::lose_operator() { ns_.kubectl("delete pod --force --grace-period 0 --selector pod-template-hash"); }

void Faults::lose_store() {
  if (std::exchange(store_is_struck_, true)) return;
  e2e::step("Kill the store");
  store_.kill();
  mends_.emplace_back([this] {
    store_.start();
    store_is_struck_ = false;
  });
}

// It stands still for seconds at a time, so requests that their senders have given up on are carried out late.
void Faults::slow_store() {
  if (std::exchange(store_is_struck_, true)) return;
  const std::chrono::seconds stall(2 + dice_.below(12));
  e2e::step("Slow the store, by " + format_duration(stall) + " at a time");
  auto staller = std::make_shared<std::jthread>([this, stall](const std::stop_token& stop) {
    do {
      store_.freeze();
      pause_for(stall, stop);
      store_.thaw();
    } while (pause_for(50ms, stop));
  });
  mends_.emplace_back([this, staller] {
    *staller = {};
    store_is_struck_ = false;
  });
}

bool Faults::lose_object(const std::string& prefix) {
  const std::size_t pick = dice_.below(1000);
  if (store_is_struck_) return false;
  const std::vector<std::string> objects = store_.objects(prefix);
  if (objects.empty()) return false;
  e2e::step("Lose " + objects[pick % objects.size()]);
  store_.remove(objects[pick % objects.size()]);
  return true;
}

// Of the sandbox's volumes, only those in memory have a size.
void Faults::fill_disk(const e2e::Cluster& cluster) {
  const std::size_t pick = dice_.below(60);
  const std::vector<e2e::Object> pods = cluster.pods();
  if (pods.empty() || cluster.object()["spec.pod.inMemory"].empty()) return;
  const e2e::Object& pod = pods[pick % pods.size()];
  e2e::step("Fill the volume of " + pod.name());
  try {
    e2e::fill_volume(pod, 1024);
  } catch (const e2e::Failure& failure) {
    e2e::step(std::string("Another fault has come first: ") + failure.what());
    return;
  }
  mends_.emplace_back([pod] { e2e::free_volume(pod); });
}

// Some of these outlast the operator's lock.
void Faults::freeze_api_server() {
  command("sandbox freeze-api");
  std::this_thread::sleep_for(std::chrono::seconds(2 + dice_.below(16)));
  command("sandbox thaw-api");
}

}  // namespace etcdop::chaos
