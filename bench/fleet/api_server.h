#pragma once

#include <optional>

#include "e2e/harness/backup_stores.h"
#include "kube/client.h"

namespace etcdop::bench {

// A real kube-apiserver and its store on loopback, with our CRDs. There is no scheduler and no controller.
class ApiServer {
 public:
  ApiServer();

  [[nodiscard]] std::string kubeconfig() const { return folder_ / "kubeconfig"; }
  [[nodiscard]] const kube::Client& client() const { return *client_; }
  // So far, of one resource or of all, leaving out the renewals of locks.
  [[nodiscard]] double writes(const std::string& resource = "") const;
  // The file with a snapshot that its store gave before it had any keys.
  [[nodiscard]] std::string empty_snapshot() const { return folder_ / "empty"; }

 private:
  e2e::TemporaryFolder folder_;
  std::optional<e2e::Process> store_;
  std::optional<e2e::Process> server_;
  std::optional<kube::Client> client_;
};

}  // namespace etcdop::bench
