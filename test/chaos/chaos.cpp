// Random faults and edits on the sandbox, in rounds. After each round every promise is checked.

#include <CLI/CLI.hpp>

#include <deque>
#include <print>
#include <set>
#include <thread>

#include "chaos/faults.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"

namespace etcdop::chaos {
namespace {

using e2e::must;
using e2e::require;

constexpr int kClients = 2;

// A cluster under its clients. With a backup it has consented to recoveries; without, it may lose nothing.
class Subject {
 public:
  Subject(e2e::Cluster cluster, const std::string& spec, std::string backup)
      : cluster_(std::move(cluster)), backup_(std::move(backup)) {
    cluster_.apply(spec);
    cluster_.wait_until_settled();
    id_ = cluster_.id();
    for (int client = 0; client < kClients; ++client) writers_.emplace_back(cluster_);
    check();
  }

  [[nodiscard]] const e2e::Cluster& cluster() const { return cluster_; }

  void check() {
    // The status may still be that from before the faults, and a pod may be yet to hear that it was killed.
    e2e::eventually(cluster_.name() + " stays settled", [&] {
      cluster_.wait_until_settled();
      const e2e::Names processes = cluster_.processes();
      for (const e2e::Writer& writer : writers_) writer.wait_for_writes();
      std::this_thread::sleep_for(2s);
      cluster_.wait_until_settled();
      return cluster_.processes() == processes;
    });
    if (std::exchange(id_, cluster_.id()) != id_) {
      require(!backup_.empty(), cluster_.name() + " has become another cluster, with no consent");
      ++recoveries_;
      for (e2e::Writer& writer : writers_) lost_ += writer.write_off_all_since(safe_);
    }
    for (const e2e::Writer& writer : writers_) writer.verify();
    require_equal_hashes();
    if (!backup_.empty()) safe_ = e2e::wait_until_backed_up(cluster_.ns(), backup_, cluster_.revision());
  }

  void print_summary() const {
    std::size_t kept = 0;
    for (const e2e::Writer& writer : writers_) kept += writer.acknowledged();
    std::println("{}: {} acknowledged writes read back; {} lost in {} consented recoveries", cluster_.name(), kept,
                 lost_, recoveries_);
  }

 private:
  void require_equal_hashes() const {
    std::set<std::uint64_t> hashes;
    e2e::eventually("each member gives its hash", [&] {
      hashes.clear();
      const std::int64_t revision = cluster_.revision();
      for (const e2e::Object& pod : cluster_.pods()) hashes.insert(must(cluster_.client(pod).hash(revision)).value);
      return true;
    });
    require(hashes.size() == 1, "the members of " + cluster_.name() + " hold different data");
  }

  e2e::Cluster cluster_;
  std::string backup_;
  std::deque<e2e::Writer> writers_;
  std::uint64_t id_ = 0;
  Time safe_;
  int recoveries_ = 0;
  std::size_t lost_ = 0;
};

void soak(const e2e::Namespace& ns, std::chrono::minutes length, std::uint64_t seed) {
  e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  e2e::apply_backup(
      ns, "log",
      "etcdCluster: {name: memory}, createBucket: true, backupPolicy: {continuous: true, maxBackups: 2}, " +
          e2e::storage(minio, "vault/memory"));
  std::deque<Subject> subjects;
  subjects.emplace_back(e2e::Cluster(ns, "claims", {"claims-client-tls"}),
                        "{size: 3, version: 3.4.23, TLS: {auto: {}}, pod: {" + e2e::kPvc + "}}", "");
  subjects.emplace_back(e2e::Cluster(ns, "memory"),
                        "{size: 3, pod: {inMemory: {sizeLimit: 512Mi}}, recovery: {policy: Automatic, backup: log}}",
                        "log");

  Dice dice(seed);
  Faults faults(ns, minio, dice);
  int round = 0;
  for (const Time end = wall_time() + length; wall_time() < end;) {
    e2e::step(std::format("======== Round {}", ++round));
    for (std::size_t left = 1 + dice.below(3); left > 0; --left) {
      if (dice.below(2) == 0) faults.edit(dice.one_of(subjects).cluster());
      std::this_thread::sleep_for(Duration(dice.below(4000)));
      faults.strike(dice.one_of(subjects).cluster());
    }
    // Sometimes for long enough that Kubernetes gives a node up.
    std::this_thread::sleep_for(dice.below(5) == 0 ? 30s : Duration(dice.below(8000)));
    faults.end_all();
    for (Subject& subject : subjects) subject.check();
  }
  std::println("{} rounds passed.", round);
  for (const Subject& subject : subjects) subject.print_summary();
}

}  // namespace
}  // namespace etcdop::chaos

int main(int argc, char** argv) {
  namespace e2e = etcdop::e2e;
  int minutes = 30;
  std::uint64_t seed = std::random_device()();
  CLI::App app("Strikes the sandbox with random faults. Start it with ./dev soak.");
  app.add_option("--minutes", minutes, "For how long")->capture_default_str()->check(CLI::Range(1, 100'000));
  app.add_option("--seed", seed, "Repeats a run's choices");
  CLI11_PARSE(app, argc, argv);
  e2e::step(std::format("The seed is {}", seed));
  std::optional<e2e::Namespace> ns;
  try {
    e2e::install_definitions();
    etcdop::chaos::soak(ns.emplace("chaos"), std::chrono::minutes(minutes), seed);
  } catch (const e2e::Failure& failure) {
    std::println(stderr, "{}\nThe soak with seed {} failed: {}", ns ? ns->describe() : "", seed, failure.what());
    return 1;
  }
}
