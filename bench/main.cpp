// Measures the operator beside its baselines. See docs/benchmarks.md.

#include <CLI/CLI.hpp>

#include <algorithm>
#include <print>

#include "e2e/harness/backup_stores.h"
#include "e2e/harness/wait.h"
#include "parts.h"

namespace etcdop::bench {
namespace {

using Part = void (*)(const e2e::Namespace&, const Options&, Report&);
const std::map<std::string, Part> kSandboxParts{
    {"life", measure_life},           {"log", measure_log_cost},          {"large", measure_large_backup},
    {"standby", measure_standby_lag}, {"promotion", measure_promotion},   {"ten", measure_ten_clusters},
    {"limits", measure_limits},       {"requests", measure_log_requests}, {"logs", measure_many_logs},
    {"replay", measure_replay},
};

void measure(const std::string& part, const Options& options, Report& report) {
  if (part == "fleet") {
    e2e::isolate_network();
    measure_fleets(options, report);
    return;
  }
  e2e::set_poll_interval(100ms);
  e2e::install_definitions();
  const e2e::Namespace ns("bench");
  try {
    kSandboxParts.at(part)(ns, options, report);
  } catch (const e2e::Failure&) {
    std::print(stderr, "{}", ns.describe());
    throw;
  }
}

}  // namespace
}  // namespace etcdop::bench

int main(int argc, char** argv) {
  std::string part;
  etcdop::bench::Options options;
  std::string file = "build/bench.json";
  CLI::App app("Measures one part of the benchmark. Start it with ./dev bench.");
  app.option_defaults()->always_capture_default();
  app.add_option("part", part)
      ->required()
      ->check(CLI::IsMember(etcdop::bench::kSandboxParts) | CLI::IsMember({"fleet"}));
  app.add_option("--runs", options.runs, "How many runs to take the median of")->check(CLI::Range(1, 100));
  app.add_option("--large-mib", options.large_mebibytes, "The size of the large database")->check(CLI::Range(1, 1536));
  app.add_option("--fleet-sizes", options.fleet_sizes, "How many clusters")
      ->delimiter(',')
      ->check(CLI::Range(20, 5000));
  app.add_flag("--plain-fleet", options.plain_fleet, "A fleet with no TLS, auth or change logs");
  app.add_option("--json", file, "The file to add the figures to");
  CLI11_PARSE(app, argc, argv);
  try {
    etcdop::bench::Report report;
    etcdop::bench::measure(part, options, report);
    report.print_table();
    report.add_to_file(file);
  } catch (const etcdop::e2e::Failure& failure) {
    std::println(stderr, "bench: {}", failure.what());
    return 1;
  }
}
