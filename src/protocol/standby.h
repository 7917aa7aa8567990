#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"

namespace etcdop::protocol {

// How a standby stands, by the word of the worker that applies its source's changes.
struct StandbyState {
  std::int64_t revision = 0;
  std::optional<Time> changed;      // when the source made that revision
  std::optional<Time> caught_up;    // the standby has all that the source offered at this time
  bool idle = false;                // and then the source offered nothing more
  std::optional<Time> complete_to;  // it has every write that the source acknowledged before this
  Time active;                      // when the worker last got anywhere
  std::string doubt;                // about which line of a store is meant

  bool operator==(const StandbyState&) const = default;
};

}  // namespace etcdop::protocol
