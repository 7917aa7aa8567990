// Times a cluster's life in the sandbox, beside what Kubernetes and etcd alone cost. See docs/benchmarks.md.

#include <CLI/CLI.hpp>

#include <algorithm>
#include <print>
#include <thread>

#include "backup.h"
#include "base/file.h"
#include "base/json.h"
#include "e2e/harness/wait.h"
#include "measure.h"

namespace etcdop::bench {
namespace {

struct Row {
  std::string id;
  std::string title;
  std::vector<double> seconds;

  [[nodiscard]] double median() const {
    std::vector<double> sorted = seconds;
    std::ranges::sort(sorted);
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }
};

void add(std::vector<Row>& rows, const Sample& sample) {
  auto row = std::ranges::find(rows, sample.id, &Row::id);
  if (row == rows.end()) row = rows.insert(row, {sample.id, sample.title});
  row->seconds.push_back(std::chrono::duration<double>(sample.time).count());
}

// The floor is the first row.
std::vector<Row> measure(int runs, bool tls) {
  e2e::set_poll_interval(100ms);
  e2e::install_definitions();
  const e2e::Namespace ns("bench");
  std::vector<Row> rows;
  try {
    ns.install_operator();
    for (int run = 1; run <= runs; ++run) {
      e2e::step(std::format("Run {} of {}", run, runs));
      add(rows, measure_floor(ns, std::format("floor{}", run)));
      for (const Sample& sample : measure_life(ns, std::format("run{}", run), tls)) add(rows, sample);
    }
  } catch (const e2e::Failure&) {
    std::print(stderr, "{}", ns.describe());
    throw;
  }
  return rows;
}

void print_table(const std::vector<Row>& rows) {
  std::println("| {:38} |   Median |  Fastest |  Slowest | x floor |", "");
  std::println("|{:-<40}|---------:|---------:|---------:|--------:|", "");
  for (const Row& row : rows) {
    const auto [least, most] = std::ranges::minmax(row.seconds);
    std::println("| {:38} | {:6.2f} s | {:6.2f} s | {:6.2f} s | {:7.1f} |", row.title, row.median(), least, most,
                 row.median() / rows.front().median());
  }
}

double load_average() {
  double load = 0;
  getloadavg(&load, 1);
  return load;
}

Json report_backup(int mebibytes) {
  const BackupFigures figures = measure_backup(mebibytes);
  std::println("\nA snapshot of {} MiB: backed up in {:.0f} s, restored to three members in {:.0f} s.",
               figures.snapshot_bytes >> 20, figures.backup_seconds, figures.restore_seconds);
  std::println("Limited to 128 MiB, the operator and its workers held at most {:.0f} MiB.", figures.peak_mebibytes);
  return {{"snapshotBytes", figures.snapshot_bytes},
          {"backupSeconds", figures.backup_seconds},
          {"restoreSeconds", figures.restore_seconds},
          {"peakMiB", figures.peak_mebibytes}};
}

void report(int runs, bool tls, int backup_mebibytes, const std::string& file) {
  Json json = {{"version", 1},
               {"runs", runs},
               {"tls", tls},
               {"cores", std::thread::hardware_concurrency()},
               {"loadBefore", load_average()}};
  const std::vector<Row> rows = runs > 0 ? measure(runs, tls) : std::vector<Row>{};
  json["loadAfter"] = load_average();
  for (const Row& row : rows) {
    json["results"][row.id] = {{"title", row.title},
                               {"seconds", row.seconds},
                               {"median", row.median()},
                               {"timesFloor", row.median() / rows.front().median()}};
  }
  if (!rows.empty()) print_table(rows);
  if (backup_mebibytes > 0) json["backup"] = report_backup(backup_mebibytes);
  e2e::must(replace_file(std::filesystem::absolute(file), json.dump(2) + "\n"));
  std::println("\nEach run's figures are in {}.", file);
}

}  // namespace
}  // namespace etcdop::bench

int main(int argc, char** argv) {
  int runs = 5;
  bool tls = false;
  int backup_mebibytes = 1024;
  std::string file = "build/bench.json";
  CLI::App app("Times a cluster's life in the sandbox. Start it with ./dev bench.");
  app.option_defaults()->always_capture_default();
  app.add_option("--runs", runs, "How many lives to take the median of")->check(CLI::Range(0, 100));
  app.add_flag("--tls", tls, "Give the clusters TLS.auto");
  app.add_option("--backup-mib", backup_mebibytes, "The size of the database to back up and restore; 0 skips that")
      ->check(CLI::Range(0, 1536));
  app.add_option("--json", file, "Where to write the figures");
  CLI11_PARSE(app, argc, argv);
  try {
    etcdop::bench::report(runs, tls, backup_mebibytes, file);
  } catch (const etcdop::e2e::Failure& failure) {
    std::println(stderr, "bench: {}", failure.what());
    return 1;
  }
}
