#include "chaos/subject.h"

#include <algorithm>
#include <format>
#include <print>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"

namespace etcdop::chaos {
namespace {

using e2e::must;
using e2e::require;

constexpr int kClients = 2;
// As the manual promises: a restore to a time is right to within this.
constexpr Duration kTimeResolution = 3s;

std::int64_t number_in(const e2e::Object& object, const std::string& path) {
  return parse_integer(object[path]).value_or(0);
}

Time time_in(const e2e::Object& object, const std::string& path) { return parse_time(object[path]).value_or(Time{}); }

std::map<std::string, std::int64_t> revisions_of_keys(const e2e::Cluster& cluster) {
  std::map<std::string, std::int64_t> revisions;
  e2e::eventually(cluster.name() + " lists its keys", [&] {
    for (const etcd::KeyValue& item : must(cluster.client(cluster.leader()).range(etcd::KeyRange::all())).items)
      revisions[item.key] = item.mod_revision;
    return true;
  });
  return revisions;
}

e2e::Object end_of_restore(const e2e::Namespace& ns, const std::string& name) {
  e2e::Object restore;
  e2e::eventually("restore " + name + " ends", [&] {
    restore = ns.get(e2e::kRestores, name);
    require(restore["status.succeeded"] == "true" || restore["status.phase"] == "Failed", restore["status"]);
    return true;
  });
  ns.kubectl("delete etcdrestore " + name);
  return restore;
}

std::string reason_in(const e2e::Object& restore) { return restore["status.reason"] + restore["status.Reason"]; }

}  // namespace

Subject::Subject(const e2e::Namespace& ns, const e2e::StoreServer& store, const Setup& setup)
    : cluster_(ns, setup.name, setup.access), setup_(setup), version_(setup.version) {
  e2e::apply_backup(ns, setup.name,
                    std::format("etcdCluster: {{name: {}}}, createBucket: true, {}{}, backupPolicy: {{continuous: "
                                "true, backupIntervalInSecond: 90, maxBackups: 4}}",
                                setup.name, setup.encryption, e2e::storage(store, setup.path)));
  cluster_.apply(std::format("{{version: {}, {}}}", version_, setup.spec));
  cluster_.wait_until_settled();
  id_ = cluster_.id();
  for (int client = 0; client < kClients; ++client) writers_.emplace_back(cluster_);
  check();
}

e2e::Object Subject::backup() const { return cluster_.ns().get(e2e::kBackups, cluster_.name()); }

// Where a path is shared, a restore has to say whose data it means.
std::string Subject::source() const {
  return std::format("backup: {{name: {}}}, clusterID: '{:x}'", cluster_.name(), id_);
}

std::vector<e2e::Write> Subject::history() const {
  std::vector<e2e::Write> all;
  for (const e2e::Writer& writer : writers_) all.append_range(writer.history());
  return all;
}

void Subject::edit(Dice& dice) {
  const auto upgrade = [&] {
    version_ = version_.starts_with("3.5") ? "3.6.18" : "3.7.5";
    manifests_.clear();  // they would ask for a downgrade
    cluster_.patch("{version: " + version_ + "}");
  };
  const auto apply_old_manifest = [&] {
    const std::size_t pick = dice.below(1000);
    if (manifests_.empty()) return;
    const Manifest& old = manifests_[pick % manifests_.size()];
    has_outdated_state_ |= old.cluster_id != id_ || rollback_;
    e2e::Outcome replaced;
    // kubectl reads the object's version first, and is refused if the operator writes in between.
    e2e::eventually("the old manifest is taken", [&] {
      replaced = cluster_.ns().try_kubectl("replace --filename -", old.text);
      return !replaced.errors.contains("(Conflict)");
    });
    e2e::require(replaced.ok, "the old manifest is refused: " + replaced.errors);
  };
  const std::vector<std::function<void()>> kinds{
      [&] { cluster_.patch("{size: 3}"); },
      [&] { cluster_.patch(std::format("{{size: {}}}", 4 + dice.below(2))); },
      [&] { cluster_.patch(std::format("{{size: 3, pod: {{labels: {{edit: e{}}}}}}}", ++edits_)); },
      upgrade,
      apply_old_manifest,
      [&] { restore(dice); }};
  dice.one_of(kinds)();
}

void Subject::restore(Dice& dice) {
  const auto back = static_cast<std::int64_t>(dice.below(100));
  if (rollback_) return;
  rollback_ = {std::format("{}-{}", cluster_.name(), ++edits_), std::max(first_revision_, last_revision_ - back),
               wall_time()};
  e2e::apply_restore(
      cluster_.ns(), rollback_->restore,
      std::format("etcdCluster: {{name: {}}}, {}, toRevision: {}", cluster_.name(), source(), rollback_->revision));
}

void Subject::destroy_majority() {
  if (std::exchange(lost_majority_, true)) return;
  const e2e::Names members = e2e::names_of(cluster_.pods());
  const e2e::Names doomed(members.begin(), members.begin() + ((std::ssize(members) + 1) / 2));
  cluster_.ns().kubectl("delete pvc --wait=false --ignore-not-found " + join(doomed, " "));
  cluster_.kill_pods(doomed);
}

void Subject::lose_object(Faults& faults) {
  if (faults.lose_object(setup_.path)) lost_object_ = wall_time();
}

void Subject::settle() {
  // If the pods go before the operator has seen that a state is outdated, the backup is of an epoch that it does not
  // know.
  const bool may_ask = std::exchange(has_outdated_state_, false) || lost_majority_;
  const std::jthread user([&](const std::stop_token& stop) {
    while (may_ask && pause_for(1s, stop)) {
      const auto object = e2e::kubernetes().get(e2e::kClusters, cluster_.ns().name(), cluster_.name());
      const std::string command = string_at(object.value_or(Json()), {"status", "incident", "command"});
      if (!command.empty()) e2e::attempt(command);
    }
  });
  if (rollback_) {
    const e2e::Object restore = end_of_restore(cluster_.ns(), rollback_->restore);
    if (restore["status.succeeded"] != "true") {
      // Retention may have passed that revision meanwhile.
      require(lost_object_ || number_in(backup(), "status.restorableFromRevision") > rollback_->revision,
              "a restore of a point that was offered failed: " + reason_in(restore));
      rollback_.reset();
    }
  }
  // The status may still be that from before the faults, and a pod may be yet to hear that it was killed.
  e2e::eventually(cluster_.name() + " stays settled", [&] {
    cluster_.wait_until_settled();
    const e2e::Names processes = cluster_.processes();
    for (const e2e::Writer& writer : writers_) writer.wait_for_writes();
    std::this_thread::sleep_for(2s);
    cluster_.wait_until_settled();
    return cluster_.processes() == processes;
  });
}

void Subject::account_for_losses() {
  const std::optional<Rollback> rollback = std::exchange(rollback_, std::nullopt);
  const bool has_consent = std::exchange(lost_majority_, false) || setup_.spec.contains("Automatic");
  if (std::exchange(id_, cluster_.id()) == id_) return require(!rollback, "a restore succeeded, and changed nothing");
  require(rollback || has_consent, cluster_.name() + " has become another cluster, with no consent");
  ++epochs_;
  Time safe = safe_;
  if (rollback) {
    const auto kept = revisions_of_keys(cluster_);
    for (const e2e::Write& write : history()) {
      if (write.time >= rollback->asked) continue;
      require(kept.contains(write.key) == (write.revision <= rollback->revision),
              std::format("the restore to revision {} is wrong about revision {}", rollback->revision, write.revision));
      if (write.revision > rollback->revision) safe = std::min(safe, write.time);
    }
  }
  for (e2e::Writer& writer : writers_) lost_ += writer.write_off_all_since(safe);
}

// A loss in the store may go unseen until the next look at it, and the status says when that was.
void Subject::await_check_of_store() {
  if (!lost_object_) return;
  e2e::eventually("the store of " + cluster_.name() + " has been checked", [&] {
    const e2e::Object status = backup();
    require(time_in(status, "status.lastChecked") > *lost_object_, status["status"]);
    return status.condition("Restorable")["status"] == "True";
  });
  lost_object_.reset();
}

void Subject::check() {
  settle();
  account_for_losses();
  for (const e2e::Writer& writer : writers_) writer.verify();
  require_equal_hashes();
  await_check_of_store();
  safe_ = e2e::wait_until_backed_up(cluster_.ns(), cluster_.name(), cluster_.revision());
  const e2e::Object status = backup();
  first_revision_ = number_in(status, "status.restorableFromRevision");
  last_revision_ = number_in(status, "status.restorableRevision");

  Json manifest = cluster_.object().json();
  for (const char* key : {"resourceVersion", "uid", "managedFields"}) manifest["metadata"].erase(key);
  manifests_.push_back({to_text(manifest), id_});
}

std::string Subject::false_claim() const {
  const auto object = e2e::kubernetes().get(e2e::kBackups, cluster_.ns().name(), cluster_.name());
  const e2e::Object status(object.value_or(Json()));
  const Time complete_to = time_in(status, "status.restorableTo");
  const std::int64_t stored = number_in(status, "status.restorableRevision");
  for (const e2e::Write& write : history())
    if (write.time < complete_to && write.revision > stored)
      return std::format("revision {} is of {}, against {}", write.revision, format_time(write.time), status["status"]);
  return "";
}

void Subject::drill(Dice& dice) {
  const e2e::Namespace& ns = cluster_.ns();
  const e2e::Object offer = backup();
  const std::int64_t first = number_in(offer, "status.restorableFromRevision");
  const Time from = time_in(offer, "status.restorableFrom");
  const std::int64_t revisions = number_in(offer, "status.restorableRevision") - first + 1;
  const std::int64_t seconds = (time_in(offer, "status.restorableTo") - from) / 1s;
  const bool by_time = dice.below(2) == 0 && seconds > 0;
  const auto step = static_cast<std::int64_t>(dice.below(by_time ? seconds + 1 : revisions));
  const std::int64_t revision = first + step;
  const Time time = from + std::chrono::seconds(step);
  const std::string point = by_time ? "toTime: '" + format_time(time) + "'" : std::format("toRevision: {}", revision);

  const std::string name = std::format("{}-drill{}", cluster_.name(), ++drills_);
  const e2e::Cluster copy(ns, name, {.root_secret = setup_.access.root_secret});
  const std::string auth = setup_.access.root_secret.empty() ? "" : ", auth: {rootSecret: root}";
  e2e::step("Drill: " + point);
  e2e::apply_restore(
      ns, name,
      std::format("etcdCluster: {{name: {}, size: 1, version: {}{}}}, {}, {}", name, version_, auth, source(), point));
  if (const e2e::Object restore = end_of_restore(ns, name); restore["status.succeeded"] != "true") {
    const bool has_no_times = by_time && reason_in(restore).contains("the change log was not being kept then");
    const bool is_pruned = number_in(backup(), "status.restorableFromRevision") > first;
    return require(has_no_times || is_pruned, point + " was offered, and failed: " + reason_in(restore));
  }
  const auto kept = revisions_of_keys(copy);
  for (const e2e::Write& write : history()) {
    const bool is_due = by_time ? write.time < time - kTimeResolution : write.revision <= revision;
    const bool is_later = by_time ? write.sent > time : write.revision > revision;
    const auto found = kept.find(write.key);
    require(found == kept.end() ? !is_due : !is_later && found->second == write.revision,
            std::format("the restore with {} is wrong about revision {}, of {}", point, write.revision,
                        format_time(write.time)));
  }
  copy.remove();
}

void Subject::print_summary() const {
  std::println("{}: {} acknowledged writes read back; {} lost to {} restores and consented recoveries; {} drills",
               cluster_.name(), history().size(), lost_, epochs_, drills_);
}

void Subject::require_equal_hashes() const {
  std::set<std::uint64_t> hashes;
  e2e::eventually("each member gives its hash", [&] {
    hashes.clear();
    const std::int64_t revision = cluster_.revision();
    for (const e2e::Object& pod : cluster_.pods()) hashes.insert(must(cluster_.client(pod).hash(revision)).value);
    return true;
  });
  require(hashes.size() == 1, "the members of " + cluster_.name() + " hold different data");
}

}  // namespace etcdop::chaos
