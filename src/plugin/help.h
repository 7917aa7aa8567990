#pragma once

#include <string>

#include "plugin/command.h"

namespace etcdop::plugin {

std::string version_line();
// For one command, or for all if it is null.
std::string help_for(const Command* command);
// In roff, for section 1.
std::string manual_page();

}  // namespace etcdop::plugin
