#pragma once

#include "launcher/setup.h"

namespace etcdop::launcher {

// The init container's work: copies this program, and the kubelet's hosts file, into the volume that etcd's shares.
// For a restore, `etcdutl` names the program in our image that goes with them.
Result<> install(const std::filesystem::path& folder, const std::string& etcdutl);

// Whether the image's etcd is the version that the operator takes it for.
Result<> check_version(const Setup& setup);

}  // namespace etcdop::launcher
