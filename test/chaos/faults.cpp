#include "chaos/faults.h"

#include <format>
#include <ranges>
#include <thread>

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
      [&] { freeze_api_server(); },
  };
  dice_.one_of(kinds)();
}

void Faults::edit(const e2e::Cluster& cluster) {
  const std::vector<std::string> specs{"{size: 3}", "{size: 4}", "{size: 5}", "{size: 3, version: 3.5.16}",
                                       std::format("{{size: 3, pod: {{labels: {{edit: e{}}}}}}}", ++edits_)};
  cluster.patch(dice_.one_of(specs));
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
  if (std::exchange(store_is_down_, true)) return;
  e2e::step("Kill the store");
  store_.kill();
  mends_.emplace_back([this] {
    store_.start();
    store_is_down_ = false;
  });
}

// Some of these outlast the operator's lock.
void Faults::freeze_api_server() {
  command("sandbox freeze-api");
  std::this_thread::sleep_for(std::chrono::seconds(2 + dice_.below(16)));
  command("sandbox thaw-api");
}

}  // namespace etcdop::chaos
