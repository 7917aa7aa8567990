#include "api/user.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "base/json.h"

namespace etcdop::api {
namespace {

constexpr std::size_t kLongestUsername = 64;  // as a certificate's common name

bool is_username(std::string_view name) {
  return name.size() <= kLongestUsername && std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || std::string_view("-_.@").contains(static_cast<char>(letter));
         });
}

Grant read_grant(Reader permission) {
  const bool is_prefix = !permission.raw("prefix").is_null();
  if (is_prefix != permission.raw("key").is_null()) permission.refuse("prefix", "give either this or key");
  Grant grant{.key = permission.exact_string(is_prefix ? "prefix" : "key").value_or("")};
  if (!is_prefix && grant.key.empty()) permission.refuse("key", "cannot be empty");
  if (is_prefix && grant.key.empty())
    grant.key = grant.end = std::string(1, '\0');  // how etcd writes every key
  else if (is_prefix)
    ++(grant.end = grant.key).back();  // no byte of UTF-8 is 0xff

  const std::vector<std::string> choices{"Read", "Write", "ReadWrite"};
  const auto chosen = std::ranges::find(choices, permission.choice("access", choices));
  if (chosen == choices.end())
    permission.refuse("access", "is required: Read, Write or ReadWrite");
  else
    grant.access = static_cast<Grant::Access>(chosen - choices.begin());
  return grant;
}

}  // namespace

UserSpec read_user_spec(const std::string& name, const Json& json, Findings& findings) {
  if (!is_within_limits(json, findings)) return {};
  Reader spec(json, "spec", findings);
  UserSpec user{.cluster = spec.object("etcdCluster").name("name"),
                .username = spec.string("username"),
                .password_secret = spec.name("passwordSecret"),
                .secret = spec.name("secretName"),
                .certificate_login = spec.boolean("certificateLogin").value_or(false)};
  if (user.cluster.empty()) spec.refuse("etcdCluster.name", "is required: an EtcdCluster in this namespace");
  if (user.username.empty()) user.username = name;
  if (user.username == "root") spec.refuse("username", "root is the operator's; choose another");
  if (!is_username(user.username)) spec.refuse("username", "must be at most 64 letters, digits, '-', '_', '.' and '@'");
  if (user.secret.empty()) user.secret = name + "-etcd";
  if (user.secret == user.password_secret)
    spec.refuse("passwordSecret", "must not be " + user.secret + ", which the operator writes");
  for (const Json& permission : spec.list("permissions")) {
    const std::string key = std::format("permissions[{}]", user.grants.size());
    Grant grant = read_grant({permission, spec.path_of(key), findings});
    if (std::ranges::any_of(user.grants, [&](const Grant& other) { return other.has_keys_of(grant); }))
      spec.refuse(key, "is for the same keys as an earlier one; keep one, with ReadWrite for both");
    user.grants.push_back(std::move(grant));
  }
  return user;
}

UserStatus read_user_status(const Json& status) {
  return {string_at(status, {"etcdCluster"}), string_at(status, {"username"}), conditions_in(status)};
}

Json to_json(const UserStatus& status, const Json& stored, Time now) {
  Json json{{"conditions", conditions_to_json(status.conditions, at(stored, {"conditions"}), now)}};
  if (!status.username.empty()) json.update({{"etcdCluster", status.cluster}, {"username", status.username}});
  return json;
}

}  // namespace etcdop::api
