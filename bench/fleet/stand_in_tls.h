#pragma once

#include <condition_variable>
#include <memory>

#include "base/file.h"
#include "fleet/stand_in_members.h"
#include "kube/client.h"

struct ssl_ctx_st;

namespace etcdop::bench {

// Speaks TLS for the stand-ins, each with the certificate that its pod mounts. It asks clients for theirs.
class StandInTls {
 public:
  explicit StandInTls(kube::Client kube) : kube_(std::move(kube)) {}
  StandInTls(const StandInTls&) = delete;
  // Waits until the clients have hung up.
  ~StandInTls();

  // On a thread of its own. `answer` gets a connection in plain text, once the client has said something on it.
  void unwrap(FileDescriptor connection, StandInMembers::Pod pod, std::function<void(FileDescriptor)> answer);

 private:
  std::shared_ptr<ssl_ctx_st> context_for(const StandInMembers::Pod& pod);

  kube::Client kube_;
  std::mutex mutex_;
  std::condition_variable closed_;
  int open_ = 0;
  std::map<std::string, std::shared_ptr<ssl_ctx_st>> contexts_;  // by cluster
};

}  // namespace etcdop::bench
