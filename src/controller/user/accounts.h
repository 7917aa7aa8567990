#pragma once

#include <set>

#include "etcd/client.h"
#include "plan/user/plan.h"

namespace etcdop::controller::user {

// etcd's users and roles. It remembers what it has seen for as long as etcd says that nothing has changed.
class Accounts {
 public:
  // Those with our role, and those of these names.
  Result<std::map<std::string, plan::user::Account>> read(const etcd::Client& root, std::uint64_t cluster_id,
                                                          const std::set<std::string>& usernames);
  // After `read`.
  Result<bool> accepts(const etcd::Client& root, const etcd::Login& login);

 private:
  std::pair<std::uint64_t, std::uint64_t> revision_;  // the cluster's ID, and the revision of its users
  std::vector<std::string> users_;
  std::vector<std::string> roles_;
  std::map<std::string, plan::user::Account> accounts_;
  std::map<std::string, std::string> proven_passwords_;
};

// For any action but WriteSecret.
Result<> perform(const etcd::Client& root, const etcd::Login& login, const plan::user::Action& action);

}  // namespace etcdop::controller::user
