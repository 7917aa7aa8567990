#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "e2e/harness/command.h"
#include "store/config.h"

// Real object stores, each a process with a folder and a port of its own.
namespace etcdop::e2e {

// Moves this process into a network with only loopback, so that no SDK can reach anything else. Call it before any
// thread is started.
void isolate_network();

// Removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

class StoreServer {
 public:
  enum class Kind { Minio, Azurite };
  enum class Transport { Plain, Tls };

  // Listens on `address`, and returns once it serves. MinIO is in a region that clients have to discover.
  StoreServer(Kind kind, Transport transport, std::string address = "127.0.0.1");

  void start();
  void kill() { process_.reset(); }
  // Connections are still accepted, and get no answer.
  void freeze() const { process_->freeze(); }
  void thaw() const { process_->thaw(); }

  // The start of a command line that makes a signed request to MinIO for "bucket/key". Options can follow.
  [[nodiscard]] std::string curl(const std::string& path) const;

  // The first thousand "bucket/key" in MinIO that start with `prefix`, which has no character that a URL would escape.
  [[nodiscard]] std::vector<std::string> objects(const std::string& prefix) const;
  void remove(const std::string& object) const;

  // Whether MinIO has a part of an upload that is not complete.
  [[nodiscard]] bool holds_a_part() const;

  // With credentials that it accepts, or with a wrong secret key.
  [[nodiscard]] store::Config config(const std::string& bucket, bool right_key = true) const;
  // Credentials that MinIO lets list and read, and nothing else.
  [[nodiscard]] store::Secret read_only_secret() const;

 private:
  Kind kind_;
  std::string address_;
  std::string ca_;
  FileDescriptor reservation_;
  int port_ = 0;
  TemporaryFolder folder_;
  std::optional<Process> process_;
};

// A Secret's manifest, as JSON.
std::string secret_manifest(const std::string& name, const store::Secret& secret);

}  // namespace etcdop::e2e
