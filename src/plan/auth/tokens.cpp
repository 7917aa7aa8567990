#include "plan/auth/tokens.h"

#include <algorithm>

#include "api/releases.h"
#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

bool calls_for_signed_tokens(const View& view, const api::Version& version) {
  const auto is_about_tokens = [](const std::string& name) { return name.starts_with("ETCD_AUTH_TOKEN"); };
  return (!view.spec.root_secret.empty() || view.spec.standby) && api::has(version, api::Feature::SignedTokens) &&
         std::ranges::none_of(view.spec.pod.env_names, is_about_tokens);
}

bool needs_token_key(const View& view) {
  return view.observed.auth.token_key == Auth::Presence::Missing && view.observed.may_write_secrets;
}

Step create_token_key(const View& view) {
  return {CreateTokenKey{}, "making the key for etcd's tokens in Secret " + token_key_secret_name(view.observed.name)};
}

}  // namespace

Decision prepare_token_key(const View& view) {
  if (!calls_for_signed_tokens(view, view.target.spec.version) || !needs_token_key(view)) return {};
  return take(create_token_key(view));
}

bool can_sign_tokens(const View& view, const api::Version& version) {
  return calls_for_signed_tokens(view, version) &&
         (view.state != nullptr ? view.state->defaults.signed_tokens
                                : view.observed.auth.token_key == Auth::Presence::Present);
}

void sync_token_key(const View& view, std::vector<Step>& steps) {
  if (view.state->defaults.signed_tokens && needs_token_key(view)) steps.push_back(create_token_key(view));
}

}  // namespace etcdop::plan
