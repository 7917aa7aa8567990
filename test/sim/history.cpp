#include "sim/history.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "sim/faults.h"
#include "sim/legacy.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

// Several of the planner's longest waits, each of which is five minutes.
constexpr Duration kTimeToConverge = 2h;
constexpr int kReconcilesToConverge = 1500;

class History {
 public:
  History(std::uint64_t seed, std::optional<plan::Safeguard> switched_off, bool tracing)
      : world_(seed, tracing),
        operator_(world_, {.switched_off = switched_off}, [this] { meanwhile(); }),
        faults_(world_, operator_, wish_) {
    for (int count = world_.dice.percent(60) ? 3 : 5; count > 0; --count) world_.nodes[world_.new_uid()];
    wish_ = random_wish(world_);
    operator_.stores_as_text = world_.dice.percent(1);
  }

  Outcome run(bool from_legacy) {
    from_legacy ? lay_out_legacy_cluster(world_, wish_) : apply(world_, wish_);
    if (world_.dice.percent(75)) {
      if (from_legacy) adopt_in_peace();
      converge();
      if (wish_.tls == Wish::Tls::Auto) approach_rotation();
    }
    suffer();
    faults_.stop();
    converge();
    if (std::exchange(wish_.hibernate, false)) {
      apply(world_, wish_);
      converge();
    }
    finish_rotation();
    stay_quiet();
    return conclude();
  }

  Outcome run_recovery(Interruption what, int at) {
    wish_.size = std::max(wish_.size, 3);
    wish_.automatic = true;
    apply(world_, wish_);
    converge();
    const auto bring_back = [this] {
      for (auto& [name, node] : world_.nodes) node = {};
      world_.mishap();
    };
    interrupt_ = [&] {
      const auto& state = world_.object->state;
      const bool recovering = state->incident || (state->origin && !state->origin->served);
      if (recovering && outcome_.steps_of_recovery++ == at) {
        what == Interruption::OperatorKilled ? operator_.crash(/*in_new_pod=*/true) : bring_back();
      }
    };
    if (what == Interruption::OperatorKilled) {
      faults_.destroy_majority();
    } else {
      faults_.unplug_majority();
      const auto has_served = [&] { return world_.object->state->origin && world_.object->state->origin->served; };
      for (const Time until = world_.now + 20min; is_sound() && world_.now < until && !has_served();) {
        const bool moved = let_world_settle();
        world_.now += reconcile() || moved ? 1s : 60s;
      }
      bring_back();
    }
    converge();
    stay_quiet();
    return conclude();
  }

 private:
  Outcome conclude() {
    outcome_.recovered = world_.object && world_.object->state && world_.object->state->origin;
    outcome_.violation = world_.violation;
    outcome_.steps = join(world_.trace, "\n");
    return outcome_;
  }
  [[nodiscard]] bool is_sound() const { return world_.violation.empty(); }

  // Then time must not jump, since a pod that holds on needs to hear from the operator.
  [[nodiscard]] bool is_deleting() const { return std::ranges::any_of(world_.pods, &Pod::terminating); }

  bool reconcile() {
    ++outcome_.reconciles;
    return operator_.reconcile();
  }

  void meanwhile() {
    if (interrupt_) interrupt_();
    if (!suffering_) return;
    faults_.press_drain();
    if (world_.dice.percent(1)) faults_.inject_one();
    if (world_.dice.percent(10)) world_.step();
  }

  void adopt_in_peace() {
    const std::vector<std::string> before = running_legacy_pods(world_);
    for (int rounds = 0; rounds < 200 && is_sound(); ++rounds) {
      const bool moved = let_world_settle();
      if (!reconcile() && !moved && reason_of("Progressing") == "Settled") break;
      world_.now += 10s;
    }
    if (running_legacy_pods(world_) != before) world_.violate("rule 7: adoption restarts a member");
    if (reason_of("Progressing") != "Settled") world_.violate("rule 8: an adopted cluster does not come to rest");
  }

  // Lets time pass in peace, so that the faults meet a rotation of the CA at any of its stages.
  void approach_rotation() {
    const Time until = world_.now + kCaValidity * world_.dice.between(64, 86) / 100;
    while (is_sound() && world_.now < until) {
      world_.now += std::min<Duration>(until - world_.now, kCaValidity / 12);
      if (world_.now < until) converge();
    }
    if (world_.mishaps > 0) world_.violate("TLS: a certificate expires although nothing is wrong");
  }

  void suffer() {
    Dice& dice = world_.dice;
    suffering_ = true;
    world_.pace = dice.between(30, 90);
    bool idle = true;
    for (int rounds = dice.between(8, 40); rounds > 0 && is_sound(); --rounds) {
      if (dice.percent(idle ? 60 : 15)) faults_.inject_one();
      for (int steps = dice.between(0, 4); steps > 0; --steps) {
        faults_.press_drain();
        world_.step();
      }
      idle = !reconcile();
      if (idle) world_.step();
      idle = idle && !world_.busy;

      if (idle) world_.now += std::chrono::seconds(dice.between(1, is_deleting() || dice.percent(70) ? 10 : 200));
    }
    suffering_ = false;
    world_.pace = 100;
  }

  // Tells whether anything moved.
  bool let_world_settle() {
    int steps = 0;
    do {
      world_.step();
    } while (world_.busy && ++steps < 8);
    return steps > 0;
  }

  [[nodiscard]] std::string reason_of(std::string_view type) const {
    const api::Condition* condition = api::find_condition(world_.object->status.conditions, type);
    return condition != nullptr ? condition->reason : "";
  }

  // The one dead end that is left to the user: a voter is dead, the CA was swapped with no overlap, and the operator
  // has restarted and so lost its old certificate. It can neither replace that voter nor spare another for a restart.
  bool put_old_certificates_back() {
    const Cluster* cluster = world_.current_cluster();
    const Pod* leader = cluster != nullptr ? world_.process_of(*cluster, cluster->leader) : nullptr;
    if (wish_.tls != Wish::Tls::Static || leader == nullptr || operator_.is_admitted(*leader, *leader)) return false;
    const auto runs = [&](const auto& member) {
      const Peer* peer = cluster->peer(member.name);
      return peer != nullptr && world_.process_of(*cluster, peer->id) != nullptr;
    };
    // Shut out, the operator cannot learn that a member of its state is no voter.
    auto recorded = world_.object->state->members | std::views::filter([](const plan::Member& member) {
                      return member.stage != plan::Member::Stage::Joining;
                    });
    if (std::ranges::all_of(cluster->peers, runs) && std::ranges::all_of(recorded, runs)) return false;
    world_.note("USER: puts the old certificates back");
    write_static_secrets(world_, leader->certificates.shown.back().ca, /*keeps_old_ca=*/false);
    return true;
  }

  // The members may be down for a reason that only the new version removes.
  bool insist_on_version() {
    if (reason_of("Upgrading") != "AwaitingMembers") return false;
    const std::string& question = api::find_condition(world_.object->status.conditions, "Upgrading")->message;
    const std::string approval = question.substr(question.rfind('=') + 1);
    world_.note("USER: approves {}", approval);
    ++world_.object->version;
    return std::exchange(world_.object->approval, approval) != approval;
  }

  // Does what the status asks of the user, if that is called for, and tells whether there was anything.
  bool follow_maintenance(Duration waited) {
    if (approve_adoption(world_)) return true;
    const api::Condition* progress = api::find_condition(world_.object->status.conditions, "Progressing");
    const bool backup_is_newer = progress != nullptr && progress->message.contains("a spec.version of at least");
    if ((reason_of("Valid") == "UnsafeVersionChange" || backup_is_newer) && wish_.version.minor < 7) {
      const Cluster* cluster = world_.current_cluster();
      const int minor = std::max(cluster != nullptr ? cluster->minor : 0, wish_.version.minor + 1);
      wish_.version = {minor, 40};
      apply(world_, wish_);
      return true;
    }
    if (waited > 20min && insist_on_version()) return true;
    // A pod whose PVC is being deleted is kept running, and its data can be moved only with the others awake.
    if (wish_.hibernate && waited > 10min && std::ranges::any_of(world_.pvcs, &Pvc::terminating)) {
      wish_.hibernate = false;
      apply(world_, wish_);
      return true;
    }
    if (wish_.tls == Wish::Tls::Off && world_.object->status.reason.contains("put back the spec.TLS")) {
      wish_.tls = world_.secrets.contains(kStaticSecrets[0]) ? Wish::Tls::Static : Wish::Tls::Auto;
      apply(world_, wish_);
      return true;
    }
    if (waited > 30min && put_old_certificates_back()) return true;
    const api::ClusterStatus& status = world_.object->status;
    const bool asked = reason_of("Recovering") == "AwaitingConsent";
    if (asked && world_.luck.percent(70)) {
      world_.note("USER: approves {}", status.incident->approve);
      world_.object->approval = status.incident->approve;
      ++world_.object->version;
      return true;
    }
    // A sleeping cluster recovers nothing.
    if (wish_.hibernate && waited > 10min && is_beyond_repair(world_)) {
      wish_.hibernate = false;
      apply(world_, wish_);
      return true;
    }
    if (!asked && (status.phase != "Failed" || !is_beyond_repair(world_))) return false;
    outcome_.needed_restore = true;
    wish_.hibernate = false;
    apply(world_, wish_);
    request_restore(world_);
    return true;
  }

  void converge() {
    const Time start = world_.now;
    Duration pause = 1s;
    for (int reconciles = 0; is_sound(); ++reconciles) {
      const bool moved = let_world_settle();
      const bool acted = reconcile();
      if (reconciles > kReconcilesToConverge || world_.now - start > kTimeToConverge) {
        world_.violate(std::format("rule 8: no convergence ({}, {}): {}", reason_of("Available"),
                                   reason_of("Progressing"), shortfall(world_, wish_)));
      }
      if (!acted && follow_maintenance(world_.now - start)) continue;
      if (!acted && reason_of("Progressing") == (wish_.hibernate ? "Hibernated" : "Settled") && !world_.busy &&
          !is_deleting()) {
        const std::string wrong = shortfall(world_, wish_);
        if (!wrong.empty()) world_.violate("rule 8: the operator rests although " + wrong);
        return;
      }
      // Time passes ever faster while nothing else does.

      pause = moved || acted ? 1s : std::min<Duration>(pause * 4, is_deleting() ? 10s : 160s);
      world_.now += pause;
    }
  }

  void finish_rotation() {
    for (int waits = 0; is_sound() && wish_.tls == Wish::Tls::Auto && reason_of("RotatingCA") != "NotRotating";
         ++waits) {
      if (waits == 24) world_.violate("rule 8: the rotation of the CA does not end");
      world_.now += kCaValidity / 12;
      converge();
    }
  }

  void stay_quiet() {
    // As if it had been upgraded.
    operator_.settings.default_version = {6, 9};
    if (!is_sound()) return;
    // Under `TLS.auto` the clock alone brings work.
    if (wish_.tls != Wish::Tls::Auto) world_.now += 1h;
    if (reconcile()) world_.violate("rules 7 and 8: a new operator does not leave the cluster alone");
  }

  World world_;
  Wish wish_;
  Operator operator_;
  Faults faults_;
  bool suffering_ = false;
  std::function<void()> interrupt_;
  Outcome outcome_;
};

}  // namespace

Outcome run_recovery(std::uint64_t seed, Interruption what, int at, bool tracing) {
  return History(seed, {}, tracing).run_recovery(what, at);
}

Outcome run_history(std::uint64_t seed, std::optional<plan::Safeguard> switched_off, bool tracing) {
  return History(seed, switched_off, tracing).run(starts_from_legacy(seed));
}

}  // namespace etcdop::sim
