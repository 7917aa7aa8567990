#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "controller/observe/access.h"
#include "plugin/kubectl.h"
#include "plugin/session.h"

namespace etcdop::plugin {

struct SeenMember : api::MemberDetails {
  bool healthy = false;  // a voter, through which a read just reached the quorum
  std::string problem;
  etcd::Target target;  // through its tunnel
  std::optional<etcd::Status> status;
  std::int64_t quota = 0;

  [[nodiscard]] bool leads() const { return role == api::Role::Leader; }
};

struct Look {
  plan::Observed observed;
  std::vector<SeenMember> members;  // by name
  int voters = 0;
  bool quorum = false;
  std::string why_not;  // if there is none
  Words unreached;      // the pods that are Ready and have no tunnel, each with the reason

  [[nodiscard]] Result<SeenMember> member(const std::string& name) const;
  // Fails with "cannot <what>: ..." and the members' problems.
  [[nodiscard]] Result<> require_quorum(const std::string& what) const;
  [[nodiscard]] Result<> require_all_healthy(const std::string& what) const;
};

// Observes a cluster with the operator's own code, through tunnels that it keeps open from one look to the next.
class Probe {
 public:
  explicit Probe(const Session& session);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  // Fails where members would only seem to be down: when a right is missing, or no tunnel opens.
  Result<Look> look(const Json& cluster);
  // At the cluster that the command line names.
  Result<Look> look();
  // Asks again, for an observation that has been given a cluster state on paper.
  void ask(plan::Observed& observed);

  [[nodiscard]] etcd::Client client(const SeenMember& member, Duration timeout = 10s) const {
    return pool_.client(member.target, timeout);
  }

 private:
  struct Way {
    Tunnel tunnel;
    std::optional<Error> failure;       // in this look
    std::optional<std::int64_t> quota;  // asked for once, since it comes with all of etcd's metrics
  };

  controller::Route route(const plan::Pod& pod, int port);
  Result<> check_secrets(const plan::Observed& observed) const;
  Result<> check_tunnels(Look& look) const;
  void describe_members(const plan::Observed& observed, Look& look);

  const Session& session_;
  std::mutex mutex_;
  std::map<std::string, Way> ways_;  // by the pod's UID
  controller::Access access_;
  etcd::Pool pool_;
};

}  // namespace etcdop::plugin
