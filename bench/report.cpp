#include "report.h"

#include <algorithm>
#include <cmath>
#include <print>
#include <thread>

#include "base/file.h"
#include "base/json.h"
#include "e2e/harness/wait.h"

namespace etcdop::bench {

Figure with_tls(bool tls, Figure figure) {
  if (!tls) return figure;
  figure.id += "-tls";
  figure.title.insert(0, "TLS: ");
  return figure;
}

void Report::add(const Figure& figure, double sample) {
  auto row = std::ranges::find(rows_, figure.id, [](const Row& known) { return known.figure.id; });
  if (row == rows_.end()) row = rows_.insert(row, {figure});
  row->samples.push_back(sample);
  e2e::step(std::format("{}: {:.2f} {}", figure.title, sample, figure.unit));
}

double Report::score(const Row& row) const {
  const auto baseline = std::ranges::find(rows_, row.figure.baseline, [](const Row& any) { return any.figure.id; });
  return percentile(row.samples, 0.5) / (baseline == rows_.end() ? 1 : percentile(baseline->samples, 0.5));
}

void Report::print_table() const {
  std::println("\n| {:60} | {:>13} | {:>17} | {:>8} | {:16} |", "", "Median", "Range", "Multiple", "Target");
  std::println("|{:-<62}|{:->15}|{:->19}|{:->10}|{:-<18}|", "", ":", ":", ":", "");
  for (const Row& row : rows_) {
    const auto& [id, title, unit, target, baseline] = row.figure;
    const auto [least, most] = std::ranges::minmax(row.samples);
    const std::string verdict =
        target ? std::format("{} {}{}", *target, baseline.empty() ? unit : "x", score(row) > *target ? ", missed" : "")
               : "";
    std::println("| {:60} | {:8.2f} {:4} | {:>17} | {:>8} | {:16} |", title, percentile(row.samples, 0.5), unit,
                 row.samples.size() > 1 ? std::format("{:.2f} to {:.2f}", least, most) : "",
                 baseline.empty() ? "" : std::format("{:.2f} x", score(row)), verdict);
  }
}

void Report::add_to_file(const std::string& file) const {
  Json json = read_file(file).and_then(parse_json).value_or(Json());
  if (integer_at(json, {"version"}) != 1) json = {{"version", 1}};
  json["cores"] = std::thread::hardware_concurrency();
  for (const Row& row : rows_) {
    const auto& [id, title, unit, target, baseline] = row.figure;
    Json& result = json["results"][id] = {{"title", title},
                                          {"unit", unit},
                                          {"samples", row.samples},
                                          {"median", percentile(row.samples, 0.5)},
                                          {"measured", format_time(wall_time())}};
    if (!baseline.empty()) result.update({{"baseline", baseline}, {"multiple", score(row)}});
    if (target) result.update({{"target", *target}, {"met", score(row) <= *target}});
  }
  e2e::must(replace_file(std::filesystem::absolute(file), json.dump(2) + "\n"));
}

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double percentile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  const double place = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], place - std::floor(place));
}

}  // namespace etcdop::bench
