#include "sim/history.h"

#include "base/text.h"
#include "sim/legacy.h"
#include "sim/mishaps.h"
#include "sim/standby.h"

namespace etcdop::sim {
namespace {

// Several of the planner's longest waits, each of which is five minutes.
constexpr Duration kTimeToConverge = 2h;
constexpr int kReconcilesToConverge = 1500;

}  // namespace

History::History(std::uint64_t seed, bool tracing) : world(seed, tracing) {
  for (int count = world.dice.percent(60) ? 3 : 5; count > 0; --count) world.nodes[world.new_uid()];
  wish = random_wish(world);
  controller.stores_as_text = world.dice.percent(1);
}

bool History::reconcile() {
  ++reconciles_;
  const bool acted = controller.reconcile();
  return user_.approve_edit() || acted;
}

void History::create() {
  apply(world, wish);
  converge();
}

bool History::run_until(const std::function<bool()>& reached, Duration most) {
  for (const Time until = world.now + most; is_sound() && world.now < until;) {
    if (reached()) return true;
    const bool moved = let_world_settle();
    if (reached()) return true;
    world.now += reconcile() || moved ? 1s : 10s;
  }
  return false;
}

void History::meanwhile() {
  if (between_calls) between_calls();
  if (!suffering_) return;
  faults.press_drain();
  if (world.dice.percent(1)) faults.inject_one();
  if (world.dice.percent(10)) world.step();
}

void History::adopt_in_peace() {
  const std::vector<std::string> before = running_legacy_pods(world);
  for (int rounds = 0; rounds < 200 && is_sound(); ++rounds) {
    const bool moved = let_world_settle();
    if (!reconcile() && !moved && reason_of(world, Type::Progressing) == Reason::Settled) break;
    world.now += 10s;
  }
  if (running_legacy_pods(world) != before) world.violate("rule 7: adoption restarts a member");
  if (reason_of(world, Type::Progressing) != Reason::Settled)
    world.violate("rule 8: an adopted cluster does not come to rest");
}

void History::approach_rotation() {
  const Time until = world.now + kCaValidity * world.dice.between(64, 86) / 100;
  while (is_sound() && world.now < until) {
    world.now += std::min<Duration>(until - world.now, kCaValidity / 12);
    if (world.now < until) converge();
  }
  if (world.mishaps > 0) world.violate("TLS: a certificate expires although nothing is wrong");
}

void History::suffer_round() {
  Dice& dice = world.dice;
  if (!std::exchange(suffering_, true)) world.pace = dice.between(30, 90);
  if (dice.percent(idle_ ? 60 : 15)) faults.inject_one();
  for (int steps = dice.between(0, 4); steps > 0; --steps) {
    faults.press_drain();
    world.step();
  }
  idle_ = !reconcile();
  if (idle_) world.step();
  idle_ = idle_ && !world.busy;

  if (idle_) world.now += std::chrono::seconds(dice.between(1, is_deleting() || dice.percent(70) ? 10 : 200));
}

void History::suffer(History* neighbour) {
  for (int rounds = world.dice.between(8, 40); rounds > 0 && is_sound(); --rounds) {
    suffer_round();
    if (neighbour != nullptr && neighbour->is_sound()) neighbour->suffer_round();
  }
  for (History* one : {this, neighbour}) {
    if (one == nullptr) continue;
    one->suffering_ = false;
    one->idle_ = true;
    one->world.pace = 100;
  }
}

// Tells whether anything moved.
bool History::let_world_settle() {
  int steps = 0;
  do {
    world.step();
  } while (world.busy && ++steps < 8);
  return steps > 0;
}

void History::converge() {
  const Time start = world.now;
  Duration pause = 1s;
  for (int reconciles = 0; is_sound(); ++reconciles) {
    const bool moved = let_world_settle();
    const bool acted = reconcile();
    if (reconciles > kReconcilesToConverge || world.now - start > kTimeToConverge) {
      world.violate(std::format("rule 8: no convergence ({}, {}): {}", name_of(reason_of(world, Type::Available)),
                                name_of(reason_of(world, Type::Progressing)), shortfall(world, wish)));
    }
    if (!acted && user_.follow_status(world.now - start)) continue;
    if (!acted && reason_of(world, Type::Progressing) == (wish.hibernate ? Reason::Hibernated : Reason::Settled) &&
        !world.busy && !is_deleting() && !is_restoring(world)) {
      const std::string wrong = shortfall(world, wish);
      if (!wrong.empty()) world.violate("rule 8: the operator rests although " + wrong);
      return;
    }
    // Time passes ever faster while nothing else does. The real operator looks every 10 s, so no leap may skip the
    // two minutes in which a member can leave before its replacement.
    pause = moved || acted ? 1s : std::min<Duration>(pause * 4, is_deleting() ? 10s : 100s);
    world.now += pause;
  }
}

void History::finish_rotation() {
  for (int waits = 0;
       is_sound() && wish.tls == Wish::Tls::Auto && reason_of(world, Type::RotatingCA) != Reason::NotRotating;
       ++waits) {
    if (waits == 24) world.violate("rule 8: the rotation of the CA does not end");
    world.now += kCaValidity / 12;
    converge();
  }
}

// A standby may be at rest before its worker has found that it needs a new seed, and the source of a promoted cluster
// is looked at for a while.
void History::outlast_promotion() {
  for (int rounds = 0; rounds < 5 && is_sound(); ++rounds) {
    world.now += 1min;
    converge();
  }
  reconcile();  // the worker runs after each, so the last has seen it as it was before the clock leapt
  if (wish.standby && reason_of(world, Type::Following) != Reason::Current)
    world.violate("rule 8: a standby does not keep up");
}

void History::make_standby() {
  create_source(world);
  if (!api::has(wish.version, api::Feature::Standby)) wish.version = {5, 37};
  wish.standby = true;
}

void History::stay_quiet() {
  // As if it had been upgraded.
  controller.settings.default_version = {6, 9};
  if (!is_sound()) return;
  // Under `TLS.auto` the clock alone brings work.
  if (wish.tls != Wish::Tls::Auto) world.now += 1h;
  if (reconcile()) world.violate("rules 7 and 8: a new operator does not leave the cluster alone");
}

Outcome History::finish() {
  between_calls = nullptr;
  faults.stop();
  converge();
  if (std::exchange(wish.hibernate, false)) create();
  if (world.source) outlast_promotion();
  finish_rotation();
  stay_quiet();
  return {world.violation, join(world.trace, "\n"), reconciles_, world.excuses};
}

namespace {

// A drill or a clone has the same manifests, a clock of its own, and perhaps copies of the volumes.
Outcome run_with_neighbour(History& home, std::uint64_t seed, bool tracing) {
  home.wish.has_backup = true;
  home.create();
  History drill(~seed, tracing);
  World& world = drill.world;
  world.namespace_name = "drill";
  world.now = home.world.now + (1h * world.luck.between(-24, 24));
  world.store.series = home.world.store.series;
  drill.wish = home.wish;
  drill.wish.size = std::min(drill.wish.size, static_cast<int>(world.nodes.size()));
  if (world.luck.percent(50)) copy_volumes(home.world, world);
  apply(world, drill.wish);
  if (world.luck.percent(75)) drill.converge();
  for (History* one : {&home, &drill}) one->faults.add_those_of_lineage();
  home.suffer(&drill);
  // Again, so that faults also meet what the first ones have left behind.
  for (History* one : {&home, &drill}) {
    one->faults.stop();
    one->converge();
    one->wish.keeps_copies_briefly = true;
    apply(one->world, one->wish);
  }
  drill.suffer(&home);
  const Outcome first = home.finish();
  const Outcome second = drill.finish();
  return {first.violation.empty() ? second.violation : first.violation,
          first.steps + "\n\nIn the second namespace:\n" + second.steps, first.reconciles + second.reconciles,
          first.excuses | second.excuses};
}

// It is a standby from the start, or becomes one. Faults strike it as it follows, and again as it is promoted.
Outcome run_as_standby(History& history) {
  Dice& luck = history.world.luck;
  history.make_standby();
  history.wish.standby = luck.percent(80);
  apply(history.world, history.wish);
  if (luck.percent(75)) history.converge();
  history.faults.add_those_of_standby();
  if (luck.percent(50)) history.suffer();
  if (luck.percent(50)) {
    history.faults.stop();
    history.converge();
  }
  history.faults.toggle_standby();
  history.suffer();
  return history.finish();
}

}  // namespace

Outcome run_history(std::uint64_t seed, bool tracing) {
  History history(seed, tracing);
  if (seed % 10 == 7) return run_as_standby(history);
  if (history.world.luck.percent(10)) return run_with_neighbour(history, seed, tracing);
  const bool from_legacy = history.world.dice.percent(20);
  if (Wish& wish = history.wish; wish.storage_class != kLocalClass && history.world.luck.percent(30)) {
    wish.omits_storage = !from_legacy || wish.storage_class.empty();
    wish.gigabytes = 8;
    history.controller.settings.pvcs_by_default = !wish.storage_class.empty();
  }
  from_legacy ? lay_out_legacy_cluster(history.world, history.wish) : apply(history.world, history.wish);
  if (history.world.dice.percent(75)) {
    if (from_legacy) history.adopt_in_peace();
    history.converge();
    if (history.wish.tls == Wish::Tls::Auto) history.approach_rotation();
  }
  history.suffer();
  return history.finish();
}

}  // namespace etcdop::sim
