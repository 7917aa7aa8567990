#pragma once

#include "plugin/probe.h"

// The state of a cluster and of its backups as JSON, which is what `-o json` prints and all that the text is made from.
namespace etcdop::plugin {

// From what the members said, and without a `look` from what the operator last wrote.
Json cluster_report(const Json& cluster, const Result<Look>& look);
// The same with its backups, for an EtcdCluster or an ExternalEtcd. `look` gets what the members said, if they did.
Json gather_report(const Session& session, const Json& cluster, Probe& probe, Result<Look>& look);
std::string report_text(const Json& report, Time now);

// Each EtcdBackup of that cluster, or of all if it is empty. The one that reaches furthest is first.
Result<Json> backups_report(const Session& session, const std::string& cluster);
Json backup_report(const Json& backup, Time now);
// "2h ago" for the time under `key`, or empty.
std::string time_text(const Json& json, std::string_view key, Time now);

}  // namespace etcdop::plugin
