#pragma once

#include "e2e/harness/namespace.h"
#include "report.h"

// Each part throws if an acknowledged write is lost. docs/benchmarks.md has their methods.
namespace etcdop::bench {

struct Options {
  int runs = 5;
  int large_mebibytes = 1024;
  std::vector<int> fleet_sizes{100, 1000};
  bool plain_fleet = false;
};

// These run in the sandbox, each in a namespace of its own.
void measure_life(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_log_cost(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_log_requests(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_many_logs(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_replay(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_large_backup(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_standby_lag(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_promotion(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_ten_clusters(const e2e::Namespace& ns, const Options& options, Report& report);
void measure_limits(const e2e::Namespace& ns, const Options& options, Report& report);

// This one starts an API server of its own for each size.
void measure_fleets(const Options& options, Report& report);

}  // namespace etcdop::bench
