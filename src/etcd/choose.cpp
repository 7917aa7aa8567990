#include "etcd/choose.h"

#include <algorithm>

#include "base/parallel.h"

namespace etcdop::etcd {

Result<Client> choose_member(const Pool& pool, const std::vector<Target>& members, bool wants_leader) {
  constexpr Duration kTimeToAnswer = 2s;
  constexpr Duration kCallTimeout = 15s;
  const auto answers = in_parallel(members, [&](const Target& member) {
    const Client client = pool.client(member, kTimeToAnswer);
    return client.health().and_then([&](const Health&) { return client.status(); });
  });
  const auto best = std::ranges::max_element(answers, {}, [&](const Result<Status>& status) {
    return status ? 1 + static_cast<int>((status->leader == status->member_id) == wants_leader) : 0;
  });
  if (best == answers.end() || !*best)
    return fail(Code::Unavailable, "no member serves" + (best == answers.end() ? "" : ": " + best->error().message));
  return pool.client(members.at(best - answers.begin()), kCallTimeout);
}

}  // namespace etcdop::etcd
