#pragma once

#include <string_view>

#include "base/result.h"

namespace etcdop::etcd {

// What one of etcd's messages means, or `otherwise`. Its gRPC status codes differ between versions; its words do not.
Code classify(std::string_view message, Code otherwise);

// Whether etcd refused a call, without carrying it out, in a way that a new token may cure.
bool calls_for_login(const Error& error);

// Whether Authenticate failed only because auth is off.
bool says_auth_is_off(const Error& error);

}  // namespace etcdop::etcd
