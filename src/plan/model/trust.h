#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/model/tls_secrets.h"
#include "plan/model/view.h"

// Which CAs the members trust, and when they may take up a certificate. The order is always the same, whoever issues
// the certificates: every member trusts a CA before any shows a certificate from it, and until the last has stopped.
namespace etcdop::plan {

// Why these Secrets cannot be given to a new pod yet. Empty if they can.
std::string tls_obstacle(const View& view, const api::StaticTls& secrets);
// The certificates that its etcd shows, named as in `tls_in_use`. An older etcd keeps those that it started with.
std::string shown_by(const protocol::LauncherStatus& status);
// Every member that has such a port runs with these CAs.
bool all_trust(const View& view, const std::vector<std::string>& peer_cas, const std::vector<std::string>& client_cas);

// For a new pod, all of it. For a running one, all that needs no restart.
protocol::TlsConfig tls_config_for(const View& view, const MemberView& member);
// It has been told to take up certificates that its mounts do not hold yet.
bool awaits_mounted_certificates(const View& view, const MemberView& member);
// The launcher config under which the member would restart, if it has to.
std::optional<protocol::TlsConfig> tls_config_after_restart(const View& view, const MemberView& member);

// It is in the legacy operator's pod, which cannot restart, and has to load other CAs or certificates.
bool has_outgrown_tls(const View& view, const MemberView& member);

// Its pod may have started on certificates that the others do not trust yet, or on CAs that are out of date.
bool would_be_locked_out(const View& view, const MemberView& newcomer);

// A member that has yet to take up the present certificates or CAs, if there is one.
const MemberView* behind_on_tls(const View& view);

}  // namespace etcdop::plan
