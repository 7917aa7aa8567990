#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "protocol/launcher.h"

namespace etcdop::launcher {

// What the pod's spec tells the launcher. The member is read from etcd's own flags, so the two cannot disagree.
struct Setup {
  std::vector<std::string> argv;
  protocol::EtcdCommand command;
  std::string pod_uid;
  int port = 0;
  std::filesystem::path root;  // put before the pod's fixed paths; empty except in tests
  std::string namespace_name;
  std::string signer;  // the public key of the operator that made the pod

  [[nodiscard]] bool has_copied_volume() const {
    return protocol::is_of_other_namespace(flag("initial-advertise-peer-urls"), namespace_name);
  }
  // The value of `--name=value`, or empty.
  [[nodiscard]] std::string flag(const std::string& name) const;
  [[nodiscard]] std::filesystem::path in_pod(const std::string& path) const { return root.native() + path; }
};

Result<Setup> read_setup(std::vector<std::string> argv);
// The operator does not see the variables that come through envFrom or from a webhook.
Result<> check_environment();

// Adds standard error to the places that the user has etcd log to. The log is how we know why etcd has exited.
void keep_log_visible();

// One line on standard error, among etcd's own.
void say(const std::string& message);

// The init container's work: copies this program, and the kubelet's hosts file, into the volume that etcd's shares.
// For a restore, `etcdutl` names the program in our image that goes with them.
Result<> install(const std::filesystem::path& folder, const std::string& etcdutl);

// Whether the image's etcd is the version that the operator takes it for.
Result<> check_version(const Setup& setup);

}  // namespace etcdop::launcher
