#pragma once

#include <deque>
#include <optional>

#include "chaos/dice.h"
#include "chaos/faults.h"
#include "e2e/harness/writer.h"

namespace etcdop::chaos {

// A cluster under its clients, with a continuous backup of the same name, and a user who edits it.
class Subject {
 public:
  struct Setup {
    std::string name;
    e2e::Access access;
    std::string version;
    std::string spec;  // the rest, without its outer braces
    std::string path;  // of its backup
    std::string encryption;
  };

  Subject(const e2e::Namespace& ns, const e2e::StoreServer& store, const Setup& setup);

  [[nodiscard]] const e2e::Cluster& cluster() const { return cluster_; }

  // One of the things that a user does: a new size, pod or version, a restore, or an old manifest.
  void edit(Dice& dice);
  // These two are for a cluster on PVCs, which still has all its data on a third.
  void destroy_majority();
  void lose_object(Faults& faults);

  // Once the faults have ended. It consents to a recovery only where a majority was destroyed.
  void check();
  // From another thread, at any time: every write from before `restorableTo` is within `restorableRevision`.
  [[nodiscard]] std::string false_claim() const;
  // Restores a random point that the status offers into a new cluster, and compares it with what clients were told.
  void drill(Dice& dice);

  void print_summary() const;

 private:
  struct Manifest {
    std::string text;
    std::uint64_t cluster_id = 0;
  };
  struct Rollback {
    std::string restore;
    std::int64_t revision = 0;
    Time asked;
  };

  [[nodiscard]] e2e::Object backup() const;
  [[nodiscard]] std::string source() const;
  [[nodiscard]] std::vector<e2e::Write> history() const;
  void restore(Dice& dice);
  void settle();
  void account_for_losses();
  void await_check_of_store();
  void require_equal_hashes() const;

  const e2e::Cluster cluster_;
  const Setup setup_;
  std::string version_;
  std::deque<e2e::Writer> writers_;
  std::vector<Manifest> manifests_;  // as `kubectl get` gave them after earlier rounds
  int edits_ = 0;

  // As of the last check.
  std::uint64_t id_ = 0;
  Time safe_;
  std::int64_t first_revision_ = 0;
  std::int64_t last_revision_ = 0;

  // Since then.
  std::optional<Rollback> rollback_;
  bool lost_majority_ = false;
  bool has_outdated_state_ = false;
  std::optional<Time> lost_object_;

  int epochs_ = 0;
  int drills_ = 0;
  std::size_t lost_ = 0;
};

}  // namespace etcdop::chaos
