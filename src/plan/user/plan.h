#pragma once

#include <map>
#include <optional>
#include <variant>

#include "api/user.h"

// The EtcdUsers of one cluster. No I/O.
//
// Each has a role in etcd, which is made before its user and deleted after it. So the data itself says which users are
// ours, also after a restore, and a deleted EtcdUser needs no finalizer.
namespace etcdop::plan::user {

inline constexpr std::string_view kRolePrefix = "etcduser/";
// Any change to etcd's users has each of our passwords checked again, at the cost of a bcrypt hash.
inline constexpr std::size_t kMostUsers = 256;

inline std::string role_of(const std::string& username) { return std::string(kRolePrefix) + username; }

struct Cluster {
  std::string name;
  std::optional<api::Condition> obstacle;  // Ready, while its users cannot be looked at
  bool takes_certificate_logins = false;
  bool lacks_client_certificate = false;  // clients need one, and the operator has none to give
};

// What etcd has under one name.
struct Account {
  bool has_user = false;
  bool has_role = false;
  std::vector<std::string> roles;  // of the user
  std::vector<api::Grant> grants;  // of the role

  bool operator==(const Account&) const = default;
};

// The Secret that an EtcdUser's application mounts.
enum class Credentials { Outdated, Current, Foreign };

struct User {
  std::string name;
  api::UserSpec spec;
  api::Findings findings;
  api::UserStatus status;
  std::string secret_problem;  // that keeps its password from being known
  Credentials credentials = Credentials::Outdated;
  bool password_works = false;  // that in Credentials::Current

  // Whose user it is, or asks to be. An invalid spec changes nothing, so then its status says that.
  [[nodiscard]] const std::string& cluster() const;
  [[nodiscard]] const std::string& username() const {
    return findings.errors.empty() ? spec.username : status.username;
  }
};

struct Observed {
  Cluster cluster;
  std::vector<User> users;                  // all of them, from the API server, the oldest first
  std::map<std::string, Account> accounts;  // each that has our role, or that an EtcdUser names
};

// clang-format off
struct WriteSecret {};
struct AddRole {};
struct AddUser {};
struct SetPassword {};
struct GrantRole {};
struct RevokeRole { std::string role; };
struct Grant { api::Grant grant; };
struct Revoke { api::Grant grant; };
struct RemoveUser {};
struct RemoveRole {};
// clang-format on
using Action = std::variant<WriteSecret, AddRole, AddUser, SetPassword, GrantRole, RevokeRole, Grant, Revoke,
                            RemoveUser, RemoveRole>;

// To be taken in order, up to the first that fails.
struct Steps {
  std::string username;
  std::string user;  // the EtcdUser; empty if it is gone
  std::vector<Action> actions;
  std::string reason;
};

struct Plan {
  std::vector<Steps> steps;
  std::map<std::string, api::UserStatus> statuses;
};

Plan make_plan(const Observed& observed);

}  // namespace etcdop::plan::user
