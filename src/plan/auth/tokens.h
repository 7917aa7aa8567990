#pragma once

#include "plan/model/decision.h"

// etcd's own tokens end with the member's process, so each restart would log clients out. Signed ones outlast it.
//
// All members of an epoch have the same kind. While one that signs runs beside one that does not, a login through the
// first gives the second a token that anyone can guess.
namespace etcdop::plan {

// Before the first epoch is planned.
Decision prepare_token_key(const View& view);
// For an epoch whose members start on `version`.
bool can_sign_tokens(const View& view, const api::Version& version);
void sync_token_key(const View& view, std::vector<Step>& steps);

}  // namespace etcdop::plan
