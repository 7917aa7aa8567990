#include "launcher/first_start.h"

#include <algorithm>

#include "base/text.h"

namespace etcdop::launcher {
namespace {

constexpr Duration kBetweenInitialMembers = 80ms;
constexpr Duration kUsualJoin = 200ms;
// A snapshot that takes longer than this would take long to load again.
constexpr Duration kQuickJoin = 2s;

}  // namespace

Duration delay_of_bootstrap(const std::string& member, const std::string& initial_cluster) {
  const std::vector<std::string> entries = split(initial_cluster, ',');
  const auto own = std::ranges::find_if(entries, [&](const std::string& one) { return one.starts_with(member + "="); });
  return (own - entries.begin()) * kBetweenInitialMembers;
}

bool JoinWatch::needs_restart(Duration age, const std::function<bool()>& is_listed) {
  if (age < kUsualJoin || age > kQuickJoin) return false;
  if (!listed_at_ && is_listed()) listed_at_ = age;
  return listed_at_ && age - *listed_at_ >= kUsualJoin;
}

}  // namespace etcdop::launcher
