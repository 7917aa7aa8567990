#pragma once

#include <filesystem>
#include <string>

#include "e2e/harness/object.h"

namespace etcdop::e2e {

// Alters each copy of `text` in the file, in place, as a failing disk would. Returns whether there was one.
bool rot(const std::filesystem::path& file, const std::string& text);

// SIGKILL to the first process of the pod's first container, which ends them all.
void kill_container(const Object& pod);

// Runs `command` in the network of the pod, which the sandbox made. Returns what it prints.
std::string run_in_network_of(const Object& pod, const std::string& command);

// Puts a file of this size on the member's data volume, or as much of it as there is room for.
void fill_volume(const Object& pod, int mebibytes);
// Takes that file away again, if the volume is an emptyDir that still exists.
void free_volume(const Object& pod);

}  // namespace etcdop::e2e
