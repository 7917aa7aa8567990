#pragma once

#include <string>
#include <vector>

#include "api/condition.h"
#include "api/reader.h"

namespace etcdop::api {

inline constexpr char kUserKind[] = "EtcdUser";

// A permission as etcd has it: for the keys from `key` up to `end`, or with no `end` for `key` alone.
struct Grant {
  enum class Access { Read, Write, ReadWrite };  // as on the wire
  std::string key;
  std::string end;
  Access access = Access::Read;

  bool operator==(const Grant&) const = default;
  [[nodiscard]] bool has_keys_of(const Grant& other) const { return key == other.key && end == other.end; }
};

// An EtcdUser's `spec`, with defaults filled in.
struct UserSpec {
  std::string cluster;
  std::string username;
  std::vector<Grant> grants;
  std::string password_secret;
  std::string secret;
  bool certificate_login = false;
};

// Always returns what could be read; `findings` says whether it can be used.
UserSpec read_user_spec(const std::string& name, const Json& spec, Findings& findings);

struct UserStatus {
  // The user in etcd that this object has made. An invalid edit does not let go of it.
  std::string cluster;
  std::string username;
  Conditions conditions;

  bool operator==(const UserStatus&) const = default;
};

UserStatus read_user_status(const Json& status);
// `stored` is the object's present status.
Json to_json(const UserStatus& status, const Json& stored, Time now);

}  // namespace etcdop::api
