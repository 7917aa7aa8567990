// The planner of EtcdUsers against a model of etcd's auth, with edits, meddling, restores and an operator that dies.

#include <gtest/gtest.h>

#include <format>
#include <set>

#include "base/overloaded.h"
#include "plan/user/plan.h"
#include "sim/dice.h"

namespace etcdop::sim {
namespace {

namespace step = plan::user;
using Access = api::Grant::Access;

// A username and a password, and keys that they may read or write.
using Right = std::tuple<std::string, std::string, std::string, std::string, Access>;

void add_rights(const std::string& user, const std::string& password, const std::vector<api::Grant>& grants,
                std::set<Right>& rights) {
  for (const api::Grant& grant : grants) {
    for (const Access access : {Access::Read, Access::Write})
      if (grant.access == access || grant.access == Access::ReadWrite)
        rights.emplace(user, password, grant.key, grant.end, access);
  }
}

struct AuthStore {
  struct User {
    std::string password;
    std::set<std::string> roles;
    bool role_removed_by_hand = false;

    bool operator==(const User&) const = default;
  };
  std::map<std::string, User> users{{"manual", {"by-hand", {"other"}}}};
  std::map<std::string, std::vector<api::Grant>> roles{{"other", {{"/z", "", Access::ReadWrite}}}};

  // etcd compares only with the first permission that starts at that key, so a role can get two for the same keys.
  void grant(const std::string& role, const api::Grant& wanted) {
    std::vector<api::Grant>& grants = roles.at(role);
    const auto first = std::ranges::find(grants, wanted.key, &api::Grant::key);
    if (first != grants.end() && first->has_keys_of(wanted))
      *first = wanted;
    else
      grants.push_back(wanted);
  }
  void remove_role(const std::string& role) {
    roles.erase(role);
    for (auto& [name, user] : users) user.roles.erase(role);
  }
  [[nodiscard]] std::set<Right> rights(const std::string& name) const {
    std::set<Right> all;
    if (const auto user = users.find(name); user != users.end())
      for (const std::string& role : user->second.roles) add_rights(name, user->second.password, roles.at(role), all);
    return all;
  }
};

class UserHistory {
 public:
  explicit UserHistory(std::uint64_t seed) : dice_(seed) {}

  // Returns how many EtcdUsers are Ready in the end.
  int run() {
    for (int turn = 0; turn < 60; ++turn) {
      const int roll = dice_.between(0, 9);
      roll < 3 ? edit() : roll < 5 ? meddle() : void(reconcile(20));
    }
    for (int round = 0; !reconcile(0); ++round) {
      if (round < 3) continue;
      ADD_FAILURE() << "it does not come to rest";
      break;
    }
    for (const auto& [name, user] : etcd_.users) {
      const bool is_named =
          std::ranges::contains(objects_, name, [](const Object& one) { return one.user.username(); });
      EXPECT_TRUE(name == "manual" || is_named || user.role_removed_by_hand) << name << " is left behind";
    }
    int ready = 0;
    for (const Object& object : objects_) {
      const api::Reason reason = object.user.status.conditions.back().reason;
      EXPECT_TRUE(reason == api::Reason::AsDeclared || reason == api::Reason::InvalidSpec ||
                  reason == api::Reason::UserClash);
      ready += reason == api::Reason::AsDeclared ? 1 : 0;
    }
    return ready;
  }

 private:
  struct Object {
    step::User user;
    std::string password;    // that it is to have
    std::string in_secret;   // that its application has
    bool was_ready = false;  // with the last valid spec
  };

  std::string new_word() { return std::to_string(++words_); }
  api::Grant any_grant() {
    return {dice_.percent(70) ? "/a" : "/b", dice_.percent(50) ? "/c" : "", static_cast<Access>(dice_.between(0, 2))};
  }

  void edit() {
    if (objects_.empty() || dice_.percent(25))
      objects_.push_back({{.name = new_word(), .spec = {"db", dice_.pick(kUsernames)}}, new_word()});
    Object& object = dice_.pick(objects_);
    api::UserSpec& spec = object.user.spec;
    const int roll = dice_.between(0, 9);
    if (roll == 0) return void(objects_.erase(objects_.begin() + (&object - objects_.data())));
    if (roll == 1) return void(object.user.findings.errors = {"a typo"});
    object.user.findings = {};
    object.was_ready = false;
    if (roll == 2) spec.username = dice_.pick(kUsernames);
    if (roll == 3) object.password = new_word();
    if (roll == 4) object.in_secret.clear();
    const api::Grant grant = any_grant();
    std::erase_if(spec.grants, [&](const api::Grant& one) { return one.has_keys_of(grant); });
    if (dice_.percent(70)) spec.grants.push_back(grant);
  }

  void meddle() {
    const int roll = dice_.between(0, 7);
    if (roll == 0) backup_ = etcd_;
    if (roll == 1) etcd_ = backup_;
    const std::string name = dice_.pick(kUsernames);
    const std::string role = step::role_of(name);
    if (name == "manual" || !etcd_.users.contains(name)) return;
    AuthStore::User& user = etcd_.users.at(name);
    if (roll == 2) user.password = new_word();
    if (roll == 3) user.roles.insert("other");
    if (roll == 4) user.roles.erase(role);
    if (roll == 5 && etcd_.roles.contains(role)) etcd_.grant(role, any_grant());
    if (roll == 6) {
      user.role_removed_by_hand = true;
      etcd_.remove_role(role);
    }
    if (roll == 7) etcd_.users.erase(name);
  }

  [[nodiscard]] step::Observed observe() const {
    step::Observed observed{{"db"}};
    for (const std::string name : kUsernames) {
      const auto user = etcd_.users.find(name);
      const auto role = etcd_.roles.find(step::role_of(name));
      step::Account& account = observed.accounts[name] = {user != etcd_.users.end(), role != etcd_.roles.end()};
      if (account.has_user) account.roles.assign_range(user->second.roles);
      if (account.has_role) account.grants = role->second;
    }
    for (const Object& object : objects_) {
      step::User& user = observed.users.emplace_back(object.user);
      const auto known = etcd_.users.find(user.spec.username);
      if (object.in_secret != object.password) continue;
      user.credentials = step::Credentials::Current;
      user.password_works = known != etcd_.users.end() && known->second.password == object.password;
    }
    return observed;
  }

  // Fails where etcd would refuse.
  void perform(const std::string& name, Object* object, const step::Action& action) {
    const std::string role = step::role_of(name);
    const auto done = [&](const step::Revoke& one) {
      return std::erase_if(etcd_.roles.at(role), [&](const api::Grant& has) { return has.has_keys_of(one.grant); }) > 0;
    };
    std::visit(
        Overloaded{[&](const step::WriteSecret&) { object->in_secret = object->password; },
                   [&](const step::AddRole&) { EXPECT_TRUE(etcd_.roles.try_emplace(role).second); },
                   [&](const step::AddUser&) { EXPECT_TRUE(etcd_.users.try_emplace(name, object->password).second); },
                   [&](const step::SetPassword&) { etcd_.users.at(name).password = object->password; },
                   [&](const step::GrantRole&) { etcd_.users.at(name).roles.insert(role); },
                   [&](const step::RevokeRole& one) { EXPECT_EQ(etcd_.users.at(name).roles.erase(one.role), 1); },
                   [&](const step::Grant& one) { etcd_.grant(role, one.grant); },
                   [&](const step::Revoke& one) { EXPECT_TRUE(done(one)); },
                   [&](const step::RemoveUser&) { EXPECT_EQ(etcd_.users.erase(name), 1); },
                   [&](const step::RemoveRole&) { etcd_.remove_role(role); }},
        action);
  }

  static std::set<Right> declared(const Object& object) {
    std::set<Right> rights;
    add_rights(object.user.spec.username, object.in_secret, object.user.spec.grants, rights);
    return rights;
  }

  void check_step(const std::string& name, const Object* object, const std::set<Right>& before) const {
    EXPECT_EQ(etcd_.users.at("manual"), AuthStore().users.at("manual"));
    for (const Right& right : etcd_.rights(name))
      EXPECT_TRUE(before.contains(right) || (object != nullptr && declared(*object).contains(right)))
          << name << " gains a right that is not declared";
    for (const Object& other : objects_)
      EXPECT_FALSE(other.was_ready && !other.user.findings.errors.empty() && other.user.spec.username == name)
          << "a typo has changed " << name;
  }

  // Says whether there was nothing to do. The operator may die, or a call fail, between any two calls.
  bool reconcile(int failures) {
    const step::Plan plan = step::make_plan(observe());
    for (const Object& object : objects_) {
      if (!plan.statuses.at(object.user.name).conditions.back().holds) continue;
      EXPECT_EQ(etcd_.users.at(object.user.spec.username).password, object.in_secret);
      EXPECT_EQ(etcd_.rights(object.user.spec.username), declared(object)) << "Ready is not true";
    }
    for (const step::Steps& steps : plan.steps) {
      const auto found = std::ranges::find(objects_, steps.user, [](const Object& one) { return one.user.name; });
      Object* object = found == objects_.end() ? nullptr : &*found;
      for (const step::Action& action : steps.actions) {
        if (dice_.percent(failures)) break;
        const std::set<Right> before = etcd_.rights(steps.username);
        perform(steps.username, object, action);
        check_step(steps.username, object, before);
      }
    }
    for (Object& object : objects_) {
      if (dice_.percent(failures)) continue;
      object.user.status = plan.statuses.at(object.user.name);
      if (object.user.findings.errors.empty()) object.was_ready = object.user.status.conditions.back().holds;
    }
    return plan.steps.empty();
  }

  static constexpr std::array kUsernames{"ann", "bob", "manual"};
  Dice dice_;
  int words_ = 0;
  AuthStore etcd_;
  AuthStore backup_;
  std::vector<Object> objects_;
};

TEST(UserHistories, GiveNoRightThatIsNotDeclaredAndComeToRest) {
  constexpr int kHistories = 3000;
  int ready = 0;
  for (int seed = 0; seed < kHistories && !HasFailure(); ++seed) {
    SCOPED_TRACE(std::format("seed {}", seed));
    ready += UserHistory(seed).run();
  }
  EXPECT_GT(ready, kHistories);
}

}  // namespace
}  // namespace etcdop::sim
