#pragma once

#include "base/process.h"
#include "launcher/setup.h"

// What the launcher does for a member of a standby, and to promote it.
namespace etcdop::launcher {

// Adds the flags that a standby's etcd needs, and returns the environment to start it in.
Process::Words equip_as_standby(const Setup& setup, std::vector<std::string>& argv);

Result<protocol::StopPoint> stop_point_of(const std::filesystem::path& data);

// For a member that is no longer a standby's, before etcd starts on its data. It carries `promotion` out, unless that
// has been done. Corrupt if the data has missed it, and so would differ from the other members'.
Result<> leave_standby(const std::filesystem::path& data, const std::optional<protocol::Promotion>& promotion);

}  // namespace etcdop::launcher
