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

bool JoinWatch::needs_restart() {
  const auto now = Clock::now();
  if (now - started_ < kUsualJoin || now - started_ > kQuickJoin || monitor_.findings().answering) return false;
  if (!listed_since_ && monitor_.is_listed_with_client_urls()) listed_since_ = Clock::now();
  return listed_since_ && now - *listed_since_ >= kUsualJoin;
}

}  // namespace etcdop::launcher
