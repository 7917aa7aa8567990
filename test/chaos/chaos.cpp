// Random faults and edits on the sandbox, in rounds. After each round every promise is checked.

#include <CLI/CLI.hpp>

#include <print>

#include "base/text.h"
#include "chaos/subject.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"

namespace etcdop::chaos {
namespace {

// Reads the statuses all along, since a false one may be gone by the end of its round.
class Auditor {
 public:
  explicit Auditor(const std::deque<Subject>& subjects)
      : thread_([this, &subjects](const std::stop_token& stop) {
          while (pause_for(1s, stop)) {
            for (const Subject& subject : subjects) {
              const std::string claim = subject.false_claim();
              const std::scoped_lock lock(mutex_);
              if (first_.empty()) first_ = claim;
            }
          }
        }) {}

  void require_no_false_claim() const {
    const std::scoped_lock lock(mutex_);
    e2e::require(first_.empty(), "a status was false: " + first_);
  }

 private:
  mutable std::mutex mutex_;
  std::string first_;
  std::jthread thread_;
};

// Once it says that it has a revision, its keys there must be the source's.
void check_standby(const e2e::Cluster& standby, const e2e::Cluster& source) {
  std::int64_t revision = 0;
  const auto catch_up = [&] {
    revision = source.revision();
    e2e::eventually(standby.name() + " has revision " + std::to_string(revision), [&] {
      const e2e::Object object = standby.object();
      e2e::require(object["status.standby.clusterID"] == to_hex(source.id()) &&
                       parse_integer(object["status.standby.revision"]) >= revision,
                   object["status"]);
      return true;
    });
    standby.wait_until_settled();
  };
  catch_up();
  catch_up();  // a new seed has no history before its own revision
  const auto items_of = [&](const e2e::Cluster& cluster) {
    return e2e::must(cluster.client(cluster.leader()).range(etcd::KeyRange::all(), {.revision = revision})).items;
  };
  e2e::require(items_of(standby) == items_of(source), standby.name() + " differs from its source");
}

void soak(const e2e::Namespace& ns, std::chrono::minutes length, std::uint64_t seed) {
  e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.apply(e2e::secret_manifest("root", {{"password", "sesame"}}) +
           e2e::secret_manifest("key", {{"key", std::string(32, 'k')}}));
  ns.install_operator();
  std::deque<Subject> subjects;
  Subject& secure = subjects.emplace_back(
      ns, minio,
      Subject::Setup{.name = "secure",
                     .access = {"secure-client-tls", "root"},
                     .version = "3.5.37",
                     .spec = "size: 3, TLS: {auto: {}}, auth: {rootSecret: root}, pod: {" + e2e::kPvc + "}",
                     .path = "vault/secure",
                     .encryption = "encryptionSecret: key, "});
  subjects.emplace_back(
      ns, minio,
      Subject::Setup{
          .name = "memory",
          .version = "3.6.18",
          .spec = "size: 3, pod: {inMemory: {sizeLimit: 384Mi}}, recovery: {policy: Automatic, backup: memory}",
          .path = "vault/shared"});
  // Nobody edits it. It is there to be mistaken for the other.
  subjects.emplace_back(
      ns, minio,
      Subject::Setup{
          .name = "second", .version = "3.7.5", .spec = "size: 1, pod: {" + e2e::kPvc + "}", .path = "vault/shared"});
  const e2e::Cluster standby(ns, "standby", {.root_secret = "standby-auto-standby"});
  standby.apply("{size: 1, version: 3.7.5, auth: {rootSecret: root}, pod: {" + e2e::kPvc +
                "}, standby: {backup: {name: secure}}}");
  check_standby(standby, secure.cluster());
  const std::vector victims{subjects[0].cluster(), subjects[1].cluster(), subjects[0].cluster(),
                            subjects[1].cluster(), subjects[2].cluster(), standby};

  const Auditor auditor(subjects);
  Dice dice(seed);
  Faults faults(ns, minio, dice);
  int round = 0;
  for (const Time end = wall_time() + length; wall_time() < end;) {
    e2e::step(std::format("======== Round {}", ++round));
    // First, so that what is left of the cluster is known to hold its data.
    if (dice.below(8) == 0) secure.destroy_majority();
    for (std::size_t left = 1 + dice.below(3); left > 0; --left) {
      if (dice.below(3) > 0) subjects[dice.below(2)].edit(dice);
      if (dice.below(12) == 0) secure.lose_object(faults);
      std::this_thread::sleep_for(Duration(dice.below(4000)));
      faults.strike(dice.one_of(victims));
    }
    // Sometimes for long enough that Kubernetes gives a node up.
    std::this_thread::sleep_for(dice.below(5) == 0 ? 30s : Duration(dice.below(8000)));
    faults.end_all();
    for (Subject& subject : subjects) subject.check();
    check_standby(standby, secure.cluster());
    dice.one_of(subjects).drill(dice);
    auditor.require_no_false_claim();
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
