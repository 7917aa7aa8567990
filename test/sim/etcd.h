#pragma once

#include "sim/world.h"

// etcd with its strict reconfiguration check, under a client that never stops writing.
namespace etcdop::sim {

void step_etcd(World& world, Cluster& cluster);
// For a standby that has a leader.
void write_to_standby(World& world, Cluster& cluster, std::int64_t revision);
void catch_up(Disk& disk);

// A first start on an empty volume. After a failure the volume is still empty.
Result<> bootstrap_cluster(World& world, Pod& pod, const protocol::StartToken& start_token);
Result<> join_cluster(World& world, Pod& pod, const protocol::StartToken& start_token);

// What the etcd in a pod tells the operator.
std::optional<plan::EtcdAnswer> ask_etcd(World& world, const Pod& pod);

Result<> call_etcd(World& world, const plan::AddMember& add);
Result<> call_etcd(World& world, const plan::PromoteMember& promote);
Result<> call_etcd(World& world, const plan::UpdateMember& update);
Result<> call_etcd(World& world, const plan::RemoveMember& remove);
Result<> call_etcd(World& world, const plan::MoveLeader& move);
Result<> call_etcd(World& world, const plan::EnableDowngrade& enable);
Result<> call_etcd(World& world, const plan::CancelDowngrade& cancel);

}  // namespace etcdop::sim
