#include "protocol/lineage.h"

#include <algorithm>
#include <format>

#include "base/text.h"

namespace etcdop::protocol {
namespace {

using Epochs = std::vector<StoredEpoch>;

const StoredEpoch* epoch_with_id(const Epochs& epochs, std::uint64_t cluster_id) {
  const auto found =
      std::ranges::find(epochs, cluster_id, [](const StoredEpoch& epoch) { return epoch.lineage.cluster_id; });
  return found == epochs.end() ? nullptr : &*found;
}

std::string in_words(const StoredEpoch& epoch) {
  const Lineage& lineage = epoch.lineage;
  const std::string whose = lineage.cluster_id == 0 ? "another tool's snapshots"
                            : lineage.name.empty()  ? "stored by release 0.10"
                                                    : lineage.name;
  return std::format("cluster ID {} ({}) up to revision {}, of {}", to_hex(lineage.cluster_id), whose, epoch.revision,
                     format_time(epoch.time));
}

// The requester's own epoch, or the last to have replaced that.
const StoredEpoch* own_epoch(const Epochs& epochs, const Lineage& cluster) {
  if (cluster.cluster_id == 0) return nullptr;
  const StoredEpoch* own = epoch_with_id(epochs, cluster.cluster_id);
  for (const StoredEpoch& epoch : epochs) {
    const Ancestor* ancestor = epoch.lineage.ancestor(own != nullptr ? own->lineage.cluster_id : cluster.cluster_id);
    if (ancestor != nullptr && !ancestor->revision) own = &epoch;
  }
  return own;
}

// A copy under another name outranks its source only for the cluster of that name: it may be no more than a drill.
bool outranks(const StoredEpoch& later, const StoredEpoch& earlier, const std::string& requester) {
  const Ancestor* ancestor = later.lineage.ancestor(earlier.lineage.cluster_id);
  if (ancestor == nullptr) return later.lineage.replaced(earlier.lineage) && later.time > earlier.time;
  return !ancestor->revision || (*ancestor->revision >= earlier.revision &&
                                 (later.lineage.name == earlier.lineage.name || later.lineage.name == requester));
}

// Such as a drill or a clone.
bool is_copy_of(const Epochs& epochs, const StoredEpoch& epoch, const Lineage& cluster) {
  return epoch.lineage.name != cluster.name && std::ranges::any_of(epoch.lineage.ancestors, [&](const Ancestor& one) {
           const StoredEpoch* source = epoch_with_id(epochs, one.cluster_id);
           return one.cluster_id == cluster.cluster_id || cluster.replaced({one.cluster_id}) ||
                  (source != nullptr && source->lineage.name == cluster.name);
         });
}

// The one epoch that no other outranks. `field` is where the user can name one.
Result<const StoredEpoch*> only_head(const Epochs& epochs, const Lineage& cluster, const StoredEpoch* own,
                                     const std::string& field) {
  const StoredEpoch* chosen = epochs.empty() ? nullptr : &epochs.back();
  std::vector<std::string> candidates;
  for (const StoredEpoch& epoch : epochs) {
    const auto is_later = [&](const StoredEpoch& other) { return outranks(other, epoch, cluster.name); };
    const bool is_out = epoch.revision <= kEmptyRevision || std::ranges::any_of(epochs, is_later) ||
                        (own != nullptr && is_copy_of(epochs, epoch, cluster));
    if (is_out && &epoch != own) continue;
    chosen = &epoch;
    candidates.push_back(in_words(epoch));
  }
  if (candidates.size() <= 1) return chosen;
  return fail(Code::Conflict,
              "more than one cluster's data could be meant: " + join(candidates, "; ") + ". Name one in " + field);
}

}  // namespace

const Ancestor* Lineage::ancestor(std::uint64_t id) const {
  const auto found = std::ranges::find(ancestors, id, &Ancestor::cluster_id);
  return found == ancestors.end() ? nullptr : &*found;
}

bool Lineage::replaced(const Lineage& earlier) const {
  if (const Ancestor* known = ancestor(earlier.cluster_id)) return !known->revision;
  return earlier.name.empty() && !owner.empty() && earlier.owner == owner && earlier.cluster_id != cluster_id;
}

bool Lineage::continues(const Lineage& other, std::int64_t revision) const {
  if (other.cluster_id == cluster_id || replaced(other)) return true;
  const Ancestor* known = ancestor(other.cluster_id);
  return known != nullptr && other.name == name && revision <= known->revision;
}

Result<const StoredEpoch*> choose_epoch(const Epochs& epochs, const Requester& requester) {
  using enum Requester::Purpose;
  const Lineage& cluster = requester.cluster;
  if (requester.purpose == Exact) return epoch_with_id(epochs, cluster.cluster_id);
  const StoredEpoch* own = own_epoch(epochs, cluster);
  if (own != nullptr && requester.purpose == Recovery) return own;
  return only_head(epochs, cluster, own, "spec.clusterID of an EtcdRestore, or with --cluster-id");
}

Result<SourceEpoch> choose_source(Epochs epochs, const Lineage& standby, const FollowedLine& line) {
  const auto end_of_line = [&](std::uint64_t id) {
    return id == 0 ? epoch_with_id(epochs, 0) : own_epoch(epochs, {id});
  };
  if (line.named) {
    if (const StoredEpoch* named = end_of_line(*line.named)) return SourceEpoch{*named};
    return fail(Code::NotFound, "it holds nothing of cluster ID " + to_hex(*line.named));
  }
  // A former primary may find its own past at the path of the cluster that took over.
  std::erase_if(epochs, [&](const StoredEpoch& epoch) {
    const std::uint64_t id = epoch.lineage.cluster_id;
    return id != 0 && id != line.present && (id == standby.cluster_id || standby.replaced({id}));
  });
  const auto head = only_head(epochs, {.name = standby.name}, nullptr, "spec.standby.clusterID");
  if (head && *head == nullptr) return fail(Code::NotFound, "it holds no snapshot of another cluster yet");
  if (head) return SourceEpoch{**head};
  const StoredEpoch* present = line.present ? end_of_line(*line.present) : nullptr;
  if (present == nullptr) return fail(head.error());
  return SourceEpoch{*present, head.error().message};
}

}  // namespace etcdop::protocol
