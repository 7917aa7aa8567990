#pragma once

#include "api/backup.h"
#include "controller/runtime/controller.h"
#include "plan/model/observed.h"

// Which EtcdBackups are of which cluster.
namespace etcdop::controller {

enum class Backups {
  All,
  Useful,   // those that have stored something: each that is periodic or continuous, and the last three that ran once
  Current,  // of those, the ones that say they can restore the present epoch
};
// Their names, with those that are likely to reach furthest first.
Result<std::vector<std::string>> backups_of(const Context& context, const plan::Observed& cluster, Backups which);

// Of the etcd that the EtcdBackup `backup` reads. It has a cluster ID only for an EtcdCluster that has run.
Result<protocol::Lineage> lineage_of_source(const Context& context, const Key& backup, const api::BackupSpec& spec);
// The default one, unless that etcd is an EtcdCluster.
api::PodPolicy pod_policy_of_source(const Context& context, const std::string& ns, const api::BackupSpec& spec);

// For a controller that does not follow them in a cache.
Result<std::vector<plan::ChangeLog>> change_logs_of(const Context& context, const std::string& ns,
                                                    std::uint64_t cluster_id);

}  // namespace etcdop::controller
