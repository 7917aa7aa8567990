#include "plan/user/plan.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "plan/tls/issuing.h"

namespace etcdop::plan::user {
namespace {

Condition not_ready(Reason reason, std::string message) { return {Type::Ready, false, reason, std::move(message)}; }

bool has_made_it(const User& user, const Cluster& cluster) {
  return user.status.cluster == cluster.name && user.status.username == user.username();
}

// Of the EtcdUsers that name one user, the one that has made it, or else the oldest.
const User* holder_of(const Observed& observed, const std::string& username) {
  const auto rank = [&](const User& user) {
    return std::tuple(user.username() != username, !has_made_it(user, observed.cluster));
  };
  const auto first = std::ranges::min_element(observed.users, {}, rank);
  return first != observed.users.end() && first->username() == username ? &*first : nullptr;
}

// What goes, then the password, then what comes. So neither the old password nor the new has the other's permissions.
std::vector<Action> actions_for(const User& user, const Account& account) {
  if (user.credentials == Credentials::Outdated) return {WriteSecret{}};
  const std::string role = role_of(user.spec.username);
  std::vector<Action> actions;
  if (!account.has_role) actions.emplace_back(AddRole{});
  for (const std::string& other : account.roles)
    if (other != role) actions.emplace_back(RevokeRole{other});

  std::vector<api::Grant> kept = account.grants;
  for (const api::Grant& grant : account.grants) {
    if (std::ranges::contains(user.spec.grants, grant) || !std::ranges::contains(kept, grant)) continue;
    const auto has_same_keys = [&](const api::Grant& other) { return other.has_keys_of(grant); };
    // A new grant for the same keys replaces it with no gap, but etcd compares only the first that starts at that key.
    if (user.password_works && std::ranges::any_of(user.spec.grants, has_same_keys) &&
        std::ranges::count(kept, grant.key, &api::Grant::key) == 1)
      continue;
    actions.emplace_back(Revoke{grant});
    std::erase_if(kept, has_same_keys);
  }
  if (account.has_user && !user.password_works) actions.emplace_back(SetPassword{});
  for (const api::Grant& grant : user.spec.grants)
    if (!std::ranges::contains(kept, grant)) actions.emplace_back(Grant{grant});

  if (!account.has_user) actions.emplace_back(AddUser{});
  if (!std::ranges::contains(account.roles, role)) actions.emplace_back(GrantRole{});
  return actions;
}

std::string caveats_of(const User& user, const Cluster& cluster) {
  std::vector<std::string> caveats;
  if (cluster.lacks_client_certificate) caveats.emplace_back("clients also need a certificate from your own CA");
  if (user.spec.certificate_login) {
    caveats.emplace_back(kCommonNameWarning);
    caveats.emplace_back("only root can compact, so give a kube-apiserver --etcd-compaction-interval=0");
  }
  return join(caveats, "; ");
}

// Returns Ready, and sets whose the user is in `status`.
Condition plan_user(const Observed& observed, const User& user, api::UserStatus& status, std::vector<Steps>& steps) {
  const Cluster& cluster = observed.cluster;
  const std::string& username = user.spec.username;
  if (!user.findings.errors.empty()) return not_ready(Reason::InvalidSpec, join(user.findings.errors, "; "));
  if (!has_made_it(user, cluster)) status.cluster = status.username = "";
  if (cluster.obstacle) return *cluster.obstacle;

  if (const User* holder = holder_of(observed, username); holder != &user) {
    status.cluster = status.username = "";
    return not_ready(Reason::UserClash, "EtcdUser " + holder->name + " has the username " + username);
  }
  const Account& account = observed.accounts.at(username);
  if (account.has_user && !account.has_role && !has_made_it(user, cluster)) {
    return not_ready(Reason::UserClash,
                     "etcd has a user " + username + " that no EtcdUser has made; delete it, or set spec.username");
  }
  if (user.spec.certificate_login && !cluster.takes_certificate_logins)
    return not_ready(Reason::Unsupported,
                     "spec.certificateLogin needs a cluster with TLS.auto and clientAuth Required");
  if (!user.secret_problem.empty()) return not_ready(Reason::SecretMissing, user.secret_problem);
  if (user.credentials == Credentials::Foreign)
    return not_ready(Reason::SecretClash,
                     "Secret " + user.spec.secret + " belongs to something else; delete it, or set spec.secretName");

  status.cluster = cluster.name;
  status.username = username;
  std::vector<Action> actions = actions_for(user, account);
  if (actions.empty()) return {Type::Ready, true, Reason::AsDeclared, caveats_of(user, cluster)};
  std::string reason = user.credentials == Credentials::Outdated
                           ? "writing Secret " + user.spec.secret
                           : (account.has_user ? "updating user " : "creating user ") + username;
  steps.push_back({username, user.name, std::move(actions), reason});
  return not_ready(Reason::Reconciling, std::move(reason));
}

}  // namespace

const std::string& User::cluster() const {
  return findings.errors.empty() || status.cluster.empty() ? spec.cluster : status.cluster;
}

Plan make_plan(const Observed& observed) {
  Plan plan;
  for (const auto& [username, account] : observed.accounts) {
    if (!account.has_role || holder_of(observed, username) != nullptr) continue;
    Steps& steps = plan.steps.emplace_back(username, "", std::vector<Action>{}, "removing user " + username);
    if (account.has_user) steps.actions.emplace_back(RemoveUser{});
    steps.actions.emplace_back(RemoveRole{});
  }
  for (const User& user : observed.users) {
    api::UserStatus& status = plan.statuses[user.name] = user.status;
    const bool is_valid = user.findings.errors.empty();
    const Condition ready =
        static_cast<std::size_t>(&user - observed.users.data()) < kMostUsers
            ? plan_user(observed, user, status, plan.steps)
            : not_ready(Reason::Refused, std::format("a cluster may have {} EtcdUsers", kMostUsers));
    status.conditions = {{Type::Valid, is_valid, is_valid ? Reason::Accepted : Reason::InvalidSpec,
                          join(is_valid ? user.findings.ignored : user.findings.errors, "; ")},
                         ready};
  }
  return plan;
}

}  // namespace etcdop::plan::user
