// The flags that differ from one etcd to the next. An etcd that does not know a flag exits.

#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {
namespace {

bool can_skip_peer_address_check(const api::Version& version) {
  return version.minor >= 4 || (version.minor == 3 && version.patch >= 16) ||
         (version.minor == 2 && version.patch >= 28);
}

}  // namespace

api::Program program_for(const Template& from, const Revision& revision) {
  api::Program program{revision.image, revision.version};
  // The user's environment wins: from 3.4, a setting given both ways is fatal.
  const auto set_by_user = [&](const char* variable) { return from.pod.env_names.contains(variable); };
  // Keeps a returning member from deposing the leader. It is the default from 3.5.
  if (revision.version.minor == 4 && !set_by_user("ETCD_PRE_VOTE")) program.flags.emplace_back("--pre-vote=true");
  // etcd would match a wildcard certificate against the reverse lookup of a peer's address, which often gives the
  // client Service or nothing. Peers are still verified against the CA.
  if (!from.tls.secrets.peer_secret.empty() && can_skip_peer_address_check(revision.version) &&
      !set_by_user("ETCD_PEER_SKIP_CLIENT_SAN_VERIFICATION") &&
      !set_by_user("ETCD_EXPERIMENTAL_PEER_SKIP_CLIENT_SAN_VERIFICATION")) {
    program.flags.emplace_back(revision.version.minor >= 6 ? "--peer-skip-client-san-verification=true"
                                                           : "--experimental-peer-skip-client-san-verification=true");
  }
  return program;
}

}  // namespace etcdop::plan
