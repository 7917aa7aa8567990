#include "unit/server/server.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <exception>
#include <format>
#include <iostream>
#include <thread>

#include "api/releases.h"
#include "base/text.h"
#include "base/time.h"

namespace etcdop::etcd {

bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 1min; std::chrono::steady_clock::now() < deadline;) {
    if (condition()) return true;
    std::this_thread::sleep_for(20ms);
  }
  return false;
}

std::vector<std::string> supported_versions() {
  std::vector<std::string> versions;
  for (const api::Release& release : api::releases())
    if (!release.end_of_life) versions.push_back(release.newest().text());
  return versions;
}

std::vector<std::string> all_versions() {
  std::vector<std::string> versions{"3.1.12", "3.2.17", "3.3.15", "3.4.23", "3.5.16"};
  versions.append_range(supported_versions());
  return versions;
}

std::string program_of(const std::string& version, const std::string& name) {
  const char* binaries = std::getenv("ETCD_OPERATOR_ETCD_DIR");
  std::string program = std::format("{}/{}/{}", binaries != nullptr ? binaries : "", version, name);
  invariant(std::filesystem::exists(program), "ETCD_OPERATOR_ETCD_DIR holds " + program + "; ./dev test sets it");
  return program;
}

Port::Port() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  invariant(bind(socket_.get(), generic, size) == 0 && getsockname(socket_.get(), generic, &size) == 0,
            "a port is free");
  number_ = ntohs(address.sin_port);
}

void Port::listen() const { ::listen(socket_.get(), 16); }

Server::Server(std::string version, std::string name) : version_(std::move(version)), name_(std::move(name)) {
  std::string pattern = std::filesystem::temp_directory_path() / "etcd-test-XXXXXX";
  invariant(mkdtemp(pattern.data()) != nullptr, "a temporary folder can be made");
  folder_ = pattern;
}

Server::~Server() {
  kill();
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    const std::string text = log();
    std::cerr << "The end of " << name_ << "'s log:\n"
              << text.substr(text.size() - std::min<std::size_t>(text.size(), 1500));
  }
  std::filesystem::remove_all(folder_);
}

void Server::serve_tls(const std::string& ca, const std::string& certificate, const std::string& key) {
  tls_flags_ = {"--client-cert-auth"};
  for (const auto& [flag, pem] : {std::pair("trusted-ca-file", ca), {"cert-file", certificate}, {"key-file", key}}) {
    replace_file(folder_ / flag, pem).value();
    tls_flags_.push_back(std::format("--{}={}", flag, (folder_ / flag).string()));
  }
}

std::string Server::peer_url() const { return std::format("http://127.0.0.1:{}", peer_port_.number()); }

void Server::start(const Server* cluster_to_join) {
  const std::string program = program_of(version_, "etcd");
  const std::string client_url =
      (tls_flags_.empty() ? "http://" : "https://") + host_and_port(address_, client_port_.number());
  std::string cluster = name_ + "=" + peer_url();
  if (cluster_to_join != nullptr) cluster += "," + cluster_to_join->name_ + "=" + cluster_to_join->peer_url();

  std::vector<std::string> words = {
      program,
      "--name=" + name_,
      "--data-dir=" + (folder_ / "data").string(),
      "--listen-client-urls=" + client_url,
      "--advertise-client-urls=" + client_url,
      "--listen-peer-urls=" + peer_url(),
      "--initial-advertise-peer-urls=" + peer_url(),
      "--initial-cluster=" + cluster,
      cluster_to_join != nullptr ? "--initial-cluster-state=existing" : "--initial-cluster-state=new",
      "--strict-reconfig-check"};
  words.insert(words.end(), tls_flags_.begin(), tls_flags_.end());
  words.insert(words.end(), flags_.begin(), flags_.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  std::array<char*, 1> no_environment{};
  const FileDescriptor output(open((folder_ / "log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));

  process_ = fork();
  invariant(process_ >= 0, "a process can be started");
  if (process_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  execve(program.c_str(), arguments.data(), no_environment.data());
  _exit(127);
}

void Server::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

void Server::stop() {
  if (process_ == 0) return;
  ::kill(process_, SIGTERM);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

void Server::restart_as(std::string version) {
  stop();
  version_ = std::move(version);
  start();
}

void Server::freeze() const {
  ::kill(process_, SIGSTOP);
  waitpid(process_, nullptr, WUNTRACED);
}

}  // namespace etcdop::etcd
