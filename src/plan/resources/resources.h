#pragma once

#include <vector>

#include "plan/model/view.h"

// Syncs Kubernetes resources with the cluster state. Nothing here decides anything about membership.
namespace etcdop::plan {

void sync_services(const View& view, std::vector<Step>& steps);
void sync_network_policy(const View& view, std::vector<Step>& steps);
void sync_pvcs(const View& view, std::vector<Step>& steps);
void sync_pods(const View& view, const std::vector<Step>& decided, std::vector<Step>& steps);
void sync_preflight_pod(const View& view, bool wanted, std::vector<Step>& steps);
void sync_common_metadata(const View& view, std::vector<Step>& steps);
// Clears away the pods and PVCs of former members.
void sweep(const View& view, std::vector<Step>& steps);

// Services of the cluster's names that belong to something else.
std::vector<std::string> service_clashes(const View& view);

MemberMetadata metadata_for(const View& view, const Member& member);
api::Metadata common_metadata_for(const View& view, const MemberView& member);
protocol::LauncherConfig launcher_config_for(const View& view, const MemberView& member);
protocol::EtcdCommand etcd_command_for(const Template& from, const MemberSpec& spec);
// So that a working pod is not given up for one that Kubernetes would refuse.
Step check_pod(const View& view, const MemberView& member, const Target& target);

}  // namespace etcdop::plan
