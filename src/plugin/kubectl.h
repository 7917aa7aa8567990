#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>

#include "base/process.h"
#include "plugin/command.h"
#include "plugin/interrupt.h"

// The user's own kubectl does what it does best: the API server's streaming protocols, and reading manifests.
namespace etcdop::plugin {

// A running kubectl, which ends with this object or with Ctrl-C.
struct Kubectl : Process {
  // With the kubectl flags among `given`.
  static Result<std::unique_ptr<Kubectl>> start(const Arguments& given, const Words& words, std::vector<int> streams);
  explicit Kubectl(Process process) : Process(std::move(process)) {}

  const OnInterrupt on_interrupt{[this] { signal(SIGKILL); }};
};

// What kubectl prints. If it fails, it has said why on standard error, and the error's message is empty.
Result<std::string> kubectl_output(const Arguments& given, const Words& words,
                                   const std::optional<std::string>& input = std::nullopt);

// `kubectl port-forward` from loopback to a pod. For one thread at a time.
class Tunnel {
 public:
  Tunnel(const Arguments& given, std::string ns, std::string pod, std::vector<int> remote_ports)
      : given_(given), ns_(std::move(ns)), pod_(std::move(pod)), remote_ports_(std::move(remote_ports)) {}

  // The local port that leads to the pod's `port`. kubectl gives up when one connection fails, so this may start
  // another.
  Result<int> open(int port, Duration timeout);

 private:
  // Whether kubectl is still there after it has said something, or nothing for `timeout`.
  bool listen(Duration timeout);

  const Arguments& given_;
  std::string ns_;
  std::string pod_;
  std::vector<int> remote_ports_;
  std::unique_ptr<Kubectl> kubectl_;
  std::string said_;
  std::map<int, int> ports_;
};

// From the lines "Forwarding from 127.0.0.1:LOCAL -> REMOTE": each local port by its remote one.
std::map<int, int> forwarded_ports(const std::string& output);

}  // namespace etcdop::plugin
