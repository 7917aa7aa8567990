// Auth is turned on and its password followed. It is never turned off: a field that goes missing from a manifest
// should not open the data to everyone.

#include "plan/auth/auth.h"

#include "plan/model/names.h"
#include "plan/model/versions.h"

namespace etcdop::plan {

void sync_auth(const View& view, std::vector<Step>& steps) {
  // A standby's root keeps the operator's own password, so that nobody else can write.
  if (view.standby() != nullptr && !view.is_promoted()) return;
  const Auth& auth = view.observed.auth;
  if (auth.state == Auth::State::SignedIn && !auth.copy_is_current) {
    steps.push_back({CopyRootPassword{},
                     "keeping a copy of root's password in Secret " + password_secret_name(view.observed.name)});
  }
  if (view.spec.root_secret.empty() || !auth.secret_problem.empty() || !view.quorum || auth_must_wait(view)) return;
  // The password was read before the members answered, and their answers can change which spec is in force.
  if (auth.secret != view.spec.root_secret) return;
  if (auth.state == Auth::State::Off) {
    steps.push_back({EnableAuth{view.via()}, "turning on etcd's auth", {{"AuthEnabled", "etcd's auth is on"}}});
  } else if (auth.state == Auth::State::OldPassword) {
    steps.push_back({ChangeRootPassword{view.via()},
                     "changing root's password",
                     {{"PasswordChanged", "root has the password in Secret " + view.spec.root_secret}}});
  }
}

std::optional<Condition> auth_condition(const View& view) {
  const Auth& auth = view.observed.auth;
  if (view.standby() != nullptr) return std::nullopt;
  if (view.spec.root_secret.empty() && auth.state != Auth::State::SignedIn && auth.state != Auth::State::Refused)
    return std::nullopt;
  if (!auth.secret_problem.empty())
    return Condition{Type::AuthReady, false, Reason::SecretMissing, auth.secret_problem};
  if (auth.state == Auth::State::SignedIn) return Condition{Type::AuthReady, true, Reason::SignedIn, ""};
  if (auth.state != Auth::State::Refused && auth_must_wait(view))
    return Condition{Type::AuthReady, false, Reason::Enabling, "waiting for all members to run the same minor version"};
  if (auth.state != Auth::State::Refused)
    return Condition{Type::AuthReady, false, auth.state == Auth::State::Unknown ? Reason::NoQuorum : Reason::Enabling,
                     ""};
  const std::string fix = view.spec.root_secret.empty()
                              ? "name a Secret with root's password in spec.auth.rootSecret"
                              : "put root's present password in Secret " + view.spec.root_secret;
  return Condition{Type::AuthReady, false, Reason::LoginRefused,
                   "etcd refuses the operator's login, so members cannot be added or removed; " + fix};
}

}  // namespace etcdop::plan
