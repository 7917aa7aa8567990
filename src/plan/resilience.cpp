#include "plan/resilience.h"

#include <format>
#include <map>

namespace etcdop::plan {
namespace {

// Why losing one of these places loses the quorum. Empty if it does not.
std::string weak_spot(const View& view, std::string_view kind, const std::map<std::string, int>& voters_in) {
  for (const auto& [place, count] : voters_in)
    if (!place.empty() && view.voters - count < quorum_of(view.voters))
      return std::format("{} {} runs {} of {} members, so losing it loses the quorum", kind, place, count, view.voters);
  return "";
}

}  // namespace

Condition durable_condition(const View& view) {
  if (!view.any([](const MemberView& member) { return !member.joining() && !member.durable(); })) {
    const MemberView* without = view.find([](const MemberView& member) {
      return !member.joining() && (member.pvc == nullptr || !member.pvc->bound || member.pvc->terminating);
    });
    if (without == nullptr) return {Type::Durable, true, Reason::OnPVCs, ""};
    return {Type::Durable, false, Reason::NotChecked, without->name + " has no lasting volume", /*unknown=*/true};
  }
  for (const ChangeLog& log : view.observed.change_logs)
    if (log.restorable && log.works(view.now))
      return {Type::Durable, true, Reason::BackedUp, "by EtcdBackup " + log.backup};
  return {Type::Durable, false, Reason::DataInPods,
          "the data goes with the pods, and no continuous backup covers it; set spec.pod.persistentVolumeClaimSpec, or "
          "apply such a backup"};
}

Condition spread_condition(const View& view) {
  std::map<std::string, int> on_node;
  std::map<std::string, int> in_zone;
  std::string unknown;
  for (const MemberView& member : view.members) {
    if (member.joining()) continue;
    if (member.pod == nullptr || member.pod->node.empty()) {
      unknown = member.name + " has no node";
      continue;
    }
    ++on_node[member.pod->node];
    ++in_zone[member.pod->zone.value_or("")];
    if (!member.pod->zone && unknown.empty())
      unknown = "the quorum outlasts any one node, but the operator cannot read Nodes for their zones";
  }
  if (std::string weak = weak_spot(view, "node", on_node); !weak.empty())
    return {Type::Spread, false, Reason::QuorumOnOneNode, std::move(weak)};
  if (std::string weak = weak_spot(view, "zone", in_zone); !weak.empty())
    return {Type::Spread, false, Reason::QuorumInOneZone, std::move(weak)};
  if (!unknown.empty()) return {Type::Spread, false, Reason::NotChecked, std::move(unknown), /*unknown=*/true};
  return {Type::Spread, true, Reason::Spread, ""};
}

}  // namespace etcdop::plan
