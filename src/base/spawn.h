#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"

namespace etcdop {

enum class Environment { Inherited, Empty };

// Starts `command`, which is looked for on PATH, with `channel` as each of its standard `streams`. It inherits no other
// descriptor above those, and none of the signals that our programs block in order to wait for them.
Result<pid_t> spawn(std::vector<std::string> command, int channel, const std::vector<int>& streams,
                    Environment environment = Environment::Inherited);

}  // namespace etcdop
