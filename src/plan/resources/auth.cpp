// Auth is turned on and its password followed. It is never turned off: a field that goes missing from a manifest
// should not open the data to everyone.

#include "plan/resources/resources.h"
#include "plan/versions.h"

namespace etcdop::plan {

void sync_auth(const View& view, std::vector<Step>& steps) {
  const Auth& auth = view.observed.auth;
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

}  // namespace etcdop::plan
