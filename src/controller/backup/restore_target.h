#pragma once

#include "backup/task.h"
#include "controller/controller.h"
#include "controller/work_queue.h"
#include "plan/observed.h"

// The EtcdCluster that a restore goes into, as the restore sees it and asks things of it.
namespace etcdop::controller {

// The restore annotation. Once it is written the restore is under way, and any operator can carry it on from this.
struct RestoreOrder {
  plan::RestoreRequest request;  // the part that the planner reads
  std::string restore_uid;
  std::string key;       // of the object that was verified, so that "the latest" cannot change meanwhile
  std::string replaced;  // the key of the snapshot of what was there before, if there is one
  std::int64_t revision = 0;
  std::string time;  // of the state, if it is known

  bool operator==(const RestoreOrder&) const = default;
};
std::string encode(const RestoreOrder& order);
std::optional<RestoreOrder> decode_restore_order(std::string_view text);

struct RestoreTarget {
  plan::Observed observed;
  std::optional<RestoreOrder> order;
  std::string waiting_for;  // in the words of its status

  [[nodiscard]] bool has_begun(const std::string& restore_id) const;
};

// NotFound if there is no such cluster.
Result<RestoreTarget> read_target(const Context& context, const Key& key);

// The cluster is born with its order, so it never serves an empty database.
Result<> create_target(const Context& context, const Key& key, const std::string& spec, const RestoreOrder& order,
                       const Json& restore);
// No value withdraws the order.
Result<> place_order(const Context& context, const RestoreTarget& target, const std::optional<RestoreOrder>& order);

struct InitialMembers {
  std::vector<backup::Receiver> waiting;  // for the snapshot
  bool more_to_come = false;              // some have not started yet
};
InitialMembers ask_initial_members(const Context& context, const RestoreTarget& target);

// Whether a quorum of the present epoch serves clients, and no member of an earlier one is known to.
bool serves(const Context& context, const RestoreTarget& target);

}  // namespace etcdop::controller
