#include "backup/worker/lease_census.h"

#include <ranges>

#include "base/parallel.h"

namespace etcdop::backup {
namespace {

constexpr std::size_t kLeaseQuestionsAtOnce = 8;

Result<std::int64_t> current_revision(const etcd::Client& member) {
  return TRY(member.range({"health"}, {.count_only = true})).revision;
}

}  // namespace

Lifetimes ask_lifetimes(const std::vector<etcd::Client>& members, const std::vector<etcd::LeaseId>& leases) {
  const auto ask_share = [&](std::size_t next) {
    Lifetimes found;
    for (auto member = members.begin(); next < leases.size() && member != members.end();) {
      if (const auto lifetime = member->lease_lifetime(leases[next])) {
        found[leases[next]] = *lifetime;
        next += kLeaseQuestionsAtOnce;
      } else {
        ++member;
      }
    }
    return found;
  };
  const auto firsts =
      std::ranges::to<std::vector>(std::views::iota(0UZ, std::min(leases.size(), kLeaseQuestionsAtOnce)));
  Lifetimes all;
  for (Lifetimes& share : in_parallel(firsts, ask_share)) all.merge(share);
  return all;
}

void LeaseCensus::note_put(etcd::LeaseId lease) {
  const std::scoped_lock lock(mutex_);
  named_.insert(lease);
}

void LeaseCensus::start_over() {
  const std::scoped_lock lock(mutex_);
  owes_whole_ = true;
}

Result<> LeaseCensus::count(const etcd::Client& member, std::set<etcd::LeaseId> named, LeaseUpdate& update) {
  // Every grant and every end takes an entry in the raft log.
  const std::uint64_t index = TRY(member.status()).index;
  if (index == raft_index_ && !update.is_whole && named.empty()) return {};
  update.time = wall_time();
  update.from_revision = TRY(current_revision(member));
  std::vector<etcd::LeaseId> listed = TRY(member.leases());
  std::ranges::sort(listed);
  std::vector<etcd::LeaseId> fresh;
  std::ranges::set_difference(listed, std::views::keys(known_), std::back_inserter(fresh));
  update.lifetimes = ask_lifetimes({member}, fresh);
  if (update.lifetimes.size() < fresh.size()) return fail(Code::Unavailable, "a lease's lifetime is not known");
  // Last, so that the keys of each lease that is said to have ended are gone by then.
  update.to_revision = TRY(current_revision(member));

  named.insert_range(std::views::keys(known_));
  for (const etcd::LeaseId lease : named)
    if (!std::ranges::binary_search(listed, lease)) update.lifetimes[lease] = 0s;
  for (const auto& [lease, lifetime] : update.lifetimes) known_[lease] = lifetime;
  std::erase_if(known_, [](const auto& lease) { return lease.second == 0s; });
  has_seen_any_ |= !update.lifetimes.empty();
  if (update.is_whole) update.lifetimes = known_;
  raft_index_ = index;
  return {};
}

std::optional<LeaseUpdate> LeaseCensus::take(const etcd::Client& member) {
  std::unique_lock lock(mutex_);
  std::set<etcd::LeaseId> named = std::exchange(named_, {});
  LeaseUpdate update{.is_whole = std::exchange(owes_whole_, false)};
  lock.unlock();
  if (!count(member, std::move(named), update)) {
    start_over();
    return std::nullopt;
  }
  return update.is_whole || !update.lifetimes.empty() ? std::optional(std::move(update)) : std::nullopt;
}

}  // namespace etcdop::backup
