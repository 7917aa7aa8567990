#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace etcdop::bench {

struct Figure {
  std::string id;  // its key in the JSON
  std::string title;
  std::string unit = "s";
  std::optional<double> target;  // the most that it should be; with a baseline, as a multiple of that
  std::string baseline;          // the id of a figure from the same runs
};

// The same figure for a cluster with TLS, if `tls`. Its baseline stays as it is.
Figure with_tls(bool tls, Figure figure);

// Collects each figure's samples, in the order in which the figures first appear.
class Report {
 public:
  void add(const Figure& figure, double sample);
  void print_table() const;
  // Figures that the file holds already stay, unless they were measured again.
  void add_to_file(const std::string& file) const;

 private:
  struct Row {
    Figure figure;
    std::vector<double> samples;
  };
  // What the target applies to.
  [[nodiscard]] double score(const Row& row) const;

  std::vector<Row> rows_;
};

inline double in_seconds(std::chrono::duration<double> duration) { return duration.count(); }
double seconds_for(const std::function<void()>& work);
// With `share` 0.5, the median.
double percentile(std::vector<double> samples, double share);

}  // namespace etcdop::bench
