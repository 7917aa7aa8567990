#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "etcd/types.h"

namespace etcdop::etcd {

// Polls for up to a minute.
bool eventually(const std::function<bool()>& condition);

// The newest patch of each minor that upstream supports; and those after the older releases that the sandbox has.
std::vector<std::string> supported_versions();
std::vector<std::string> all_versions();
// A program of that release, such as "etcdutl".
std::string program_of(const std::string& version, const std::string& name);

// A loopback port that is ours until this is destroyed. etcd can bind it; the kernel hands it to no one else.
class Port {
 public:
  Port();
  [[nodiscard]] int number() const { return number_; }
  // Connections are now accepted by the kernel, and never answered.
  void listen() const;

 private:
  FileDescriptor socket_;
  int number_ = 0;
};

// A real etcd, from $ETCD_OPERATOR_ETCD_DIR/<version>/etcd, with a folder of its own.
class Server {
 public:
  explicit Server(std::string version, std::string name = "first");
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Before `start`.
  void serve_tls(const std::string& ca, const std::string& certificate, const std::string& key);
  void add_flag(std::string flag) { flags_.push_back(std::move(flag)); }

  // These return without waiting for it to serve.
  void start(const Server* cluster_to_join = nullptr);
  void kill();
  void freeze() const;
  // In good order, and waits for that.
  void stop();
  // Stops it, and starts another release on the same data.
  void restart_as(std::string version);

  [[nodiscard]] std::string peer_url() const;
  [[nodiscard]] std::filesystem::path data() const { return folder_ / "data"; }
  [[nodiscard]] std::filesystem::path database() const { return data() / "member/snap/db"; }
  [[nodiscard]] std::string log() const { return read_file(folder_ / "log").value_or(""); }
  [[nodiscard]] Target target() const { return {.address = address_, .port = client_port_.number()}; }

 private:
  std::string version_;
  std::string name_;
  std::string address_ = "127.0.0.1";
  std::filesystem::path folder_;
  Port client_port_;
  Port peer_port_;
  std::vector<std::string> tls_flags_;
  std::vector<std::string> flags_;
  pid_t process_ = 0;
};

}  // namespace etcdop::etcd
