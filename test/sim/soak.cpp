// sim_soak [COUNT [FIRST_SEED]]: runs histories on every core, and prints the steps of the first that fails.

#include <atomic>
#include <iostream>
#include <map>
#include <mutex>
#include <ranges>
#include <thread>
#include <vector>

#include "base/text.h"
#include "sim/history.h"

namespace etcdop::sim {
namespace {

class Tally {
 public:
  void add(std::int64_t seed, const Outcome& outcome) {
    const std::scoped_lock lock(mutex_);
    reconciles_ += outcome.reconciles;
    for (std::size_t excuse = 0; excuse < excused_.size(); ++excuse)
      excused_[excuse] += outcome.excuses[excuse] ? 1 : 0;
    if (!outcome.violation.empty()) {
      failed_[outcome.violation].insert(seed);
      std::cerr << "seed " << seed << " fails: " << outcome.violation << '\n';
    }
    if (++done_ % 50'000 == 0) std::cerr << done_ << " histories so far\n";
  }

  // Tells whether all is well.
  [[nodiscard]] bool print(std::int64_t first) const {
    if (done_ == 1 || !failed_.empty()) {
      const std::int64_t seed = done_ == 1 ? first : *failed_.begin()->second.begin();
      std::cout << "seed " << seed << ":\n" << run_history(seed, /*tracing=*/true).steps << '\n';
    }
    std::cout << done_ << " histories from seed " << first << ", " << reconciles_ << " reconciles\n";
    for (const auto& [excuse, name] : magic_enum::enum_entries<Excuse>())
      std::cout << std::format("{:>9}  {}\n", excused_[std::to_underlying(excuse)], name);
    for (const auto& [violation, seeds] : failed_) {
      std::cout << "FAILED " << seeds.size() << " times: " << violation << "; seeds";
      for (const std::int64_t seed : seeds | std::views::take(8)) std::cout << ' ' << seed;
      std::cout << '\n';
    }
    return failed_.empty();
  }

 private:
  std::mutex mutex_;
  std::int64_t done_ = 0;
  std::int64_t reconciles_ = 0;
  std::array<std::int64_t, Excuses().size()> excused_{};
  std::map<std::string, std::set<std::int64_t>> failed_;
};

bool soak(std::int64_t count, std::int64_t first) {
  Tally tally;
  std::atomic<std::int64_t> next = first;
  std::vector<std::jthread> threads(std::max(1U, std::thread::hardware_concurrency()));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::int64_t seed = next++; seed < first + count; seed = next++) tally.add(seed, run_history(seed));
    });
  }
  for (std::jthread& thread : threads) thread.join();
  return tally.print(first);
}

}  // namespace
}  // namespace etcdop::sim

int main(int argc, char** argv) {
  using namespace etcdop;
  const auto count = argc > 1 ? parse_integer(argv[1]) : 100'000;
  // By default the seeds are new each time.
  const auto first = argc > 2 ? parse_integer(argv[2]) : wall_time().time_since_epoch().count();
  if (argc > 3 || !count || !first || *count < 1 || *first < 0) {
    std::cerr << "usage: sim_soak [COUNT [FIRST_SEED]]\nWith a COUNT of 1, the history's steps are always printed.\n";
    return 2;
  }
  return sim::soak(*count, *first) ? 0 : 1;
}
