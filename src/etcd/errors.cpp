#include "etcd/errors.h"

#include <array>
#include <utility>

namespace etcdop::etcd {
namespace {

constexpr std::string_view kAuthIsOff = "authentication is not enabled";
constexpr std::string_view kUnknownUser = "user name not found";

// The first match counts.
constexpr auto kMeanings = std::to_array<std::pair<std::string_view, Code>>({
    {"unhealthy cluster", Code::NotReady},
    {"not enough started members", Code::NotReady},
    {"in sync with leader", Code::NotReady},
    {"too many learner", Code::NotReady},
    {"etcdserver: not leader", Code::NotReady},
    {"etcdserver: too many requests", Code::NotReady},
    {"etcdserver: not capable", Code::NotReady},
    {"database space exceeded", Code::NotReady},
    {kAuthIsOff, Code::NotReady},
    {"downgrade job in progress", Code::Conflict},
    {"no inflight downgrade", Code::Conflict},
    {"invalid downgrade target", Code::Conflict},
    {"can only promote a learner", Code::Conflict},
    {"bad leader transferee", Code::Conflict},
    {"not supported for learner", Code::Unsupported},
    {"member not found", Code::NotFound},
    {"ID not found", Code::NotFound},
    {"ID removed", Code::NotFound},
    {"lease not found", Code::NotFound},
    {kUnknownUser, Code::NotFound},
    {"auth: user not found", Code::Unauthenticated},
    {"role name not found", Code::NotFound},
    {"already exist", Code::AlreadyExists},
    {"peerURL exists", Code::AlreadyExists},
    {"has been compacted", Code::Expired},
    {"is a future revision", Code::Invalid},
    {"authentication failed", Code::Unauthenticated},
    {"invalid auth token", Code::Unauthenticated},
    {"user name is empty", Code::Unauthenticated},
    {"revision of auth store is old", Code::Unauthenticated},
    {"revision in header is old", Code::Unauthenticated},
    {"etcdserver: permission denied", Code::Forbidden},
    {"auth: permission denied", Code::Forbidden},
    {"etcdserver: corrupt cluster", Code::Corrupt},
    {"request timed out", Code::Unavailable},
    {"server stopped", Code::Unavailable},
    {"no leader", Code::Unavailable},
});

}  // namespace

Code classify(std::string_view message, Code otherwise) {
  for (const auto& [words, code] : kMeanings)
    if (message.contains(words)) return code;
  return otherwise;
}

bool calls_for_login(const Error& error) {
  // With no token, etcd takes the name in the client's certificate for the user, whether or not there is one.
  return error.code == Code::Unauthenticated || error.code == Code::Forbidden || error.message.contains(kUnknownUser);
}

bool says_auth_is_off(const Error& error) { return error.message.contains(kAuthIsOff); }

}  // namespace etcdop::etcd
