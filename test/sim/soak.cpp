// sim_soak [COUNT [FIRST_SEED]]: runs histories, and prints the steps of the first that fails.

#include <iostream>
#include <map>
#include <vector>

#include "base/text.h"
#include "sim/history.h"

int main(int argc, char** argv) {
  using namespace etcdop;
  const auto count = argc > 1 ? parse_integer(argv[1]) : 100'000;
  // By default the seeds are new each time.
  const auto first = argc > 2 ? parse_integer(argv[2]) : wall_time().time_since_epoch().count();
  if (argc > 3 || !count || !first || *count < 1 || *first < 0) {
    std::cerr << "usage: sim_soak [COUNT [FIRST_SEED]]\nWith a COUNT of 1, the history's steps are always printed.\n";
    return 2;
  }

  std::map<std::string, std::vector<std::string>> seeds_by_violation;
  std::int64_t reconciles = 0;
  std::int64_t restores = 0;
  for (std::int64_t done = 1; done <= *count; ++done) {
    const std::int64_t seed = *first + done - 1;
    const sim::Outcome outcome = sim::run_history(seed);
    reconciles += outcome.reconciles;
    restores += outcome.needed_restore ? 1 : 0;
    if (*count == 1 || (!outcome.violation.empty() && seeds_by_violation.empty())) {
      std::cout << "seed " << seed << ":\n" << sim::run_history(seed, {}, /*tracing=*/true).steps << '\n';
    }
    if (!outcome.violation.empty()) seeds_by_violation[outcome.violation].push_back(std::to_string(seed));
    if (done % 10'000 == 0) std::cerr << done << " of " << *count << " histories\n";
  }

  std::cout << *count << " histories from seed " << *first << ", " << reconciles << " reconciles; " << restores
            << " lost a majority's data and were restored\n";
  for (auto& [violation, seeds] : seeds_by_violation) {
    std::cout << "FAILED " << seeds.size() << " times: " << violation << "; seeds ";
    seeds.resize(std::min<std::size_t>(seeds.size(), 6));
    std::cout << join(seeds, " ") << '\n';
  }
  return seeds_by_violation.empty() ? 0 : 1;
}
