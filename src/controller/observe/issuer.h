#pragma once

#include "controller/observe/secret.h"
#include "plan/model/action.h"

// The Secrets of `TLS.auto`: what they hold, and what an action makes of them. No I/O.
//
// The authority's Secret has `peer.crt`, `peer.key`, `client.crt` and `client.key`, the same with `next-` before them
// while new CAs are introduced, and `previous-peer.crt` and `previous-client.crt` while the old ones retire.
namespace etcdop::controller {

// Marks a Secret as made by the operator, for one cluster. Its value is JSON with a version.
inline constexpr char kIssuedAnnotation[] = "etcd.database.coreos.com/issued";

// `secret` is NotFound if there is none.
plan::KeptSecret<plan::Authority> read_authority(const std::string& name, const Result<Secret>& secret,
                                                 const plan::Observed& cluster);
plan::KeptSecret<plan::Leaf> read_leaf(const std::string& name, const Result<Secret>& secret,
                                       const plan::Observed& cluster);
bool is_made_for(const Secret& secret, const std::string& cluster);
void mark_as_made_for(Secret& secret, const std::string& cluster);

Result<Secret> changed_authority(Secret secret, const plan::SaveAuthority& save, const plan::Observed& cluster,
                                 Time now);
Result<Secret> issued_leaf(Secret secret, const plan::IssueCertificate& issue, const Secret& authority,
                           const plan::Observed& cluster, Time now);

}  // namespace etcdop::controller
