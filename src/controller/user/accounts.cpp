#include "controller/user/accounts.h"

#include <algorithm>

#include "base/overloaded.h"

namespace etcdop::controller::user {
namespace {

using plan::user::Account;

// Before 3.5 etcd does not tell when its users change, and checking a password is dear.
constexpr Duration kOldAccountsLast = 1min;

Result<Account> read_account(const etcd::Client& root, const std::string& username, Account account) {
  if (account.has_user) account.roles = TRY(root.roles_of(username));
  if (!account.has_role) return account;
  const auto permissions = TRY(root.permissions_of(plan::user::role_of(username)));
  for (const auto& [keys, permission] : permissions)
    account.grants.push_back({keys.key, keys.end, static_cast<api::Grant::Access>(permission)});
  return account;
}

}  // namespace

Result<std::map<std::string, Account>> Accounts::read(const etcd::Client& root, std::uint64_t cluster_id,
                                                      const std::set<std::string>& usernames) {
  auto told = root.auth_revision();
  if (failed_with(told, Code::Unsupported)) told = wall_time().time_since_epoch() / kOldAccountsLast;
  if (const std::pair revision(cluster_id, TRY(told)); revision != revision_) {
    *this = {};
    users_ = TRY(root.users());
    roles_ = TRY(root.roles());
    revision_ = revision;
  }
  std::set<std::string> wanted = usernames;
  for (const std::string& role : roles_)
    if (role.starts_with(plan::user::kRolePrefix)) wanted.insert(role.substr(plan::user::kRolePrefix.size()));
  wanted.erase("root");  // whatever role someone has made
  for (const std::string& username : wanted) {
    if (accounts_.contains(username)) continue;
    const Account listed{std::ranges::contains(users_, username),
                         std::ranges::contains(roles_, plan::user::role_of(username))};
    auto account = TRY(read_account(root, username, listed));
    accounts_[username] = std::move(account);
  }
  return accounts_;
}

Result<bool> Accounts::accepts(const etcd::Client& root, const etcd::Login& login) {
  if (proven_passwords_[login.user] == login.password) return true;
  const bool accepted = TRY(root.accepts(login));
  if (accepted) proven_passwords_[login.user] = login.password;
  return accepted;
}

Result<> perform(const etcd::Client& root, const etcd::Login& login, const plan::user::Action& action) {
  namespace step = plan::user;
  const std::string role = step::role_of(login.user);
  return std::visit(
      Overloaded{[&](const step::WriteSecret&) -> Result<> { return fail(Code::Internal, "no call to etcd"); },
                 [&](const step::AddRole&) { return root.add_role(role); },
                 [&](const step::AddUser&) { return root.add_user(login); },
                 [&](const step::SetPassword&) { return root.change_password(login); },
                 [&](const step::GrantRole&) { return root.grant_role(login.user, role); },
                 [&](const step::RevokeRole& other) { return root.revoke_role(login.user, other.role); },
                 [&](const step::Grant& one) {
                   return root.grant_permission(role, {one.grant.key, one.grant.end},
                                                static_cast<etcd::Permission>(one.grant.access));
                 },
                 [&](const step::Revoke& one) { return root.revoke_permission(role, {one.grant.key, one.grant.end}); },
                 [&](const step::RemoveUser&) { return root.remove_user(login.user); },
                 [&](const step::RemoveRole&) { return root.remove_role(role); }},
      action);
}

}  // namespace etcdop::controller::user
