// Auth is turned on and its password followed. It is never turned off: a field that goes missing from a manifest
// should not open the data to everyone.

#include "plan/rules/rules.h"

namespace etcdop::plan {

Decision secure(const View& view) {
  const Auth& auth = view.observed.auth;
  if (view.spec.root_secret.empty() || !auth.secret_problem.empty() || !view.quorum) return {};
  if (auth.state == Auth::State::Off) {
    return take({EnableAuth{view.via()}, "turning on etcd's auth", {{"AuthEnabled", "etcd's auth is on"}}});
  }
  if (auth.state == Auth::State::OldPassword) {
    return take({ChangeRootPassword{view.via()},
                 "changing root's password",
                 {{"PasswordChanged", "root has the password in Secret " + view.spec.root_secret}}});
  }
  return {};
}

}  // namespace etcdop::plan
