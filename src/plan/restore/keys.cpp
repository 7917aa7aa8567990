#include "plan/restore/keys.h"

#include <format>

#include "plan/model/protection.h"

namespace etcdop::plan::restore {

Result<std::vector<std::string>> writable_members(const View& view) {
  if (!view.quorum || view.standby() != nullptr || view.state->cluster_id == 0 ||
      !reason_to_keep_clients_out(view).empty())
    return fail(Code::NotReady, "waiting for EtcdCluster " + view.observed.name + " to serve");
  return view.via_any().pods;
}

std::string in_words(const api::KeyCounts& counts, std::int64_t unchanged_since) {
  std::string words = std::format("keys put: {}, deleted: {}", counts.put, counts.deleted);
  if (counts.with_lease > 0) {
    words += std::format(
        ". Of those put, {} are on their leases again. Any lease that had ended was granted anew, and "
        "takes its keys with it unless it is renewed",
        counts.with_lease);
  }
  if (counts.conflicts > 0) {
    words += std::format(
        ". Left alone, since they have changed after revision {}: {}. kubectl etcd restore --prefix "
        "shows them, and can restore them too",
        unchanged_since, counts.conflicts);
  }
  return words;
}

}  // namespace etcdop::plan::restore
