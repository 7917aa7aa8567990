#include <csignal>
#include <format>

#include "base/process.h"
#include "e2e/harness/wait.h"
#include "fleet/fleet.h"
#include "parts.h"

namespace etcdop::bench {
namespace {

// By the name of each cost that may grow with the fleet.
using Costs = std::map<std::string, double>;

Costs measure_fleet(int size, bool plain, Report& report) {
  const auto add = [&](const char* id, const std::string& title, const char* unit, std::optional<double> target,
                       double sample) {
    const std::string fleet = std::format("{}{}", size, plain ? " plain" : "");
    report.add({std::format("fleet-{}-{}", fleet, id), std::format("{} stand-ins: {}", fleet, title), unit, target},
               sample);
    return sample;
  };
  Fleet fleet(size, plain);
  const Fleet::Rest rest = fleet.rest();
  Costs costs;
  costs["memory"] = add("memory", "memory of the pod", "MiB", plain ? 150 : 400, rest.mebibytes);
  costs["processor"] = add("processor", "share of a core at rest", "%", plain ? 10 : 25, 100 * rest.share_of_core);
  add("writes", "API writes at rest", "", 0, rest.writes);
  if (!plain) add("checks", "and those of a backup's lastChecked", "", {}, rest.backup_checks);
  add("alarm", "an alarm shows, the slowest", "s", 30, fleet.seconds_to_notice(StandInMembers::Fault::Alarm));
  add("hung", "a hung member shows, the slowest", "s", 30, fleet.seconds_to_notice(StandInMembers::Fault::HungMember));
  add("lost-pod", "a lost pod is made again, 99th percentile", "ms", 200, fleet.milliseconds_to_replace_pods());
  costs["restart"] =
      add("restart", "a restart settles", "s", plain ? std::optional(30) : std::nullopt, fleet.seconds_to_restart());
  fleet.cut_off();
  add("lost-pod-cut-off", std::format("a lost pod, as {} clusters go unreachable", fleet.unreachable()), "ms", 200,
      fleet.milliseconds_to_replace_pods());
  add("lost-pod-still-cut-off", "a lost pod, while they stay so", "ms", 200, fleet.milliseconds_to_replace_pods());
  if (!plain) add("renewals", "renewals, when all are due", "/s", 5, fleet.renewals_per_second());
  return costs;
}

}  // namespace

void measure_fleets(const Options& options, Report& report) {
  std::signal(SIGPIPE, SIG_IGN);
  allow_all_descriptors();
  e2e::set_poll_interval(100ms);
  std::map<int, Costs> by_size;
  for (const int size : options.fleet_sizes) by_size[size] = measure_fleet(size, options.plain_fleet, report);
  if (by_size.size() < 2) return;
  const auto& [few, small] = *by_size.begin();
  const auto& [many, large] = *by_size.rbegin();
  for (const auto& [name, cost] : large) {
    report.add({"fleet-growth-" + name, std::format("From {} to {} stand-ins: {} grows by", few, many, name), "x",
                static_cast<double>(many) / few},
               cost / small.at(name));
  }
}

}  // namespace etcdop::bench
