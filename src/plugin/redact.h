#pragma once

#include <string>

#include "base/json_fwd.h"

// For what leaves the user's hands in a bug report.
namespace etcdop::plugin {

// Without what may be a password: the variables and command lines of other programs, and the tokens in annotations.
Json redact_object(Json json);
// Without the requests that some releases of etcd quote whole, with their values and passwords.
std::string redact_log(const std::string& log);

}  // namespace etcdop::plugin
