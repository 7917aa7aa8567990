// etcd-operator, which is also etcd-backup-operator and etcd-restore-operator under those names.

#include <malloc.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <list>
#include <mutex>

#include "backup/workers.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "cmd/guard.h"
#include "controller/backup/backup_reconciler.h"
#include "controller/cluster/cluster_controller.h"
#include "controller/external/external_reconciler.h"
#include "controller/options.h"
#include "controller/query/query_reconciler.h"
#include "controller/restore/restore_reconciler.h"
#include "controller/runtime/metrics.h"
#include "controller/runtime/platform.h"
#include "http/http.h"
#include "kube/leader.h"
#include "kube/namespace_set.h"

namespace etcdop::cmd {
namespace {

using controller::Context;
using controller::Controller;
using controller::Options;

constexpr char kMainProgram[] = "etcd-operator";
constexpr char kBackupProgram[] = "etcd-backup-operator";
constexpr char kRestoreProgram[] = "etcd-restore-operator";
// The elections' threads tell the main one that something has changed.
constexpr int kWonSignal = SIGUSR1;
constexpr int kLostSignal = SIGUSR2;

struct ControllerKind {
  std::string lock;  // also the name of the legacy operator's program for this kind
  std::vector<kube::Resource> resources;
  std::vector<std::string> namespaces;
  std::vector<std::function<std::unique_ptr<Controller>(Context)>> starts;  // the first says whether all are ready
};

// A controller, and the election that it waits for. The controller is destroyed first, so that the lock is released
// only once it has stopped.
struct Candidate {
  ControllerKind kind;
  std::optional<kube::LeaderElection> election;
  std::vector<std::unique_ptr<Controller>> running;
};

std::string pod_name() {
  if (std::string name = environment_variable("MY_POD_NAME"); !name.empty()) return name;
  // Outside a pod, one host can run several operators.
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string(host.data()) + (getpid() == 1 ? "" : "_" + std::to_string(getpid()));
}

// "etcd-backup-operator" becomes "NAME-backup-operator".
std::string lock_of(const ControllerKind& kind, const std::string& lock_name) {
  if (lock_name == kMainProgram) return kind.lock;
  return kind.lock == kMainProgram ? lock_name : lock_name + kind.lock.substr(kind.lock.find('-'));
}

// The API server is the judge of a selector's syntax.
Result<> check_selector(const kube::Client& kube, const std::string& ns, const std::string& flag,
                        const std::string& labels) {
  if (labels.empty()) return {};
  const auto tried = kube.get_path(kube::with_query(kube::kPods.path(ns), {{"labelSelector", labels}, {"limit", "1"}}));
  return failed_with(tried, Code::Invalid) ? fail(tried.error().during(flag)) : Result<>();
}

Result<plan::Platform> find_platform(const std::string& program, const Options& options, const kube::Client& kube) {
  plan::Platform platform{
      .launcher_image = api::relocate_image(options.launcher_image, options.settings.images.registry),
      .pull_secrets = options.pull_secrets,
      .store_secret = options.backup.store_secret,
      .architecture = options.architecture,
      .signer = controller::own_signer().public_key()};
  if (!options.init_image.empty())
    platform.init_image = api::relocate_image(options.init_image, options.settings.images.registry);
  if (options.launcher_image.empty()) {
    platform.launcher_image = TRY(during("cannot find the operator's own image; set MY_POD_NAME or --launcher-image",
                                         controller::own_image(kube, options.own_namespace, pod_name(), program)));
  }
  platform.assigns_user_ids = TRY(controller::assigns_user_ids(kube));
  return platform;
}

Result<ControllerKind> cluster_controller(const Options& options, const kube::Client& kube) {
  controller::ClusterOptions cluster{.settings = options.settings, .backup = options.backup};
  cluster.platform = TRY(options.backup.platform);
  cluster.settings.operator_pods = TRY(controller::operator_pods(kube, options.own_namespace, pod_name()));
  const std::string domain = options.cluster_domain.empty()
                                 ? controller::cluster_domain_in(read_file("/etc/resolv.conf").value_or(""))
                                 : options.cluster_domain;
  if (!domain.empty()) cluster.settings.cluster_domain = domain;

  std::vector<std::string> namespaces{options.own_namespace};
  if (options.cluster_wide) {
    cluster.scope = controller::Scope::ClusterWide;
    namespaces = {""};
  } else if (!options.watch_namespaces.empty()) {
    cluster.scope = controller::Scope::AllButClusterWide;
    namespaces = options.watch_namespaces;
  }
  return ControllerKind{kMainProgram,
                        {controller::kClusters, controller::kExternalEtcds, controller::kUsers},
                        std::move(namespaces),
                        {std::bind_back(controller::start_cluster_controller, cluster),
                         std::bind_back(controller::external::start_controller, cluster)}};
}

// The main program runs every controller, and each of the others only its own.
Result<std::vector<ControllerKind>> controllers_of(const std::string& program, Options options,
                                                   const kube::Client& kube) {
  options.backup.platform = find_platform(program, options, kube);
  if (failed_with(options.backup.platform, Code::Unavailable)) return fail(options.backup.platform.error());
  options.backup.lock_name = options.lock_name;
  std::vector<ControllerKind> controllers;
  if (program == kMainProgram) controllers.push_back(TRY(cluster_controller(options, kube)));
  // As in the legacy operator, --cluster-wide does not reach these two.
  const auto namespaces =
      options.watch_namespaces.empty() ? std::vector{options.own_namespace} : options.watch_namespaces;
  const auto backups = std::bind_back(controller::start_backup_controller, options.backup);
  const auto restores = std::bind_back(controller::start_restore_controller, options.backup, options.settings);
  const auto queries = std::bind_back(controller::start_query_controller, options.backup);
  if (program != kRestoreProgram)
    controllers.push_back({kBackupProgram, {controller::kBackups}, namespaces, {backups}});
  if (program != kBackupProgram)
    controllers.push_back(
        {kRestoreProgram, {controller::kRestores, controller::kQueries}, namespaces, {restores, queries}});
  return controllers;
}

class Operator {
 public:
  Operator(std::string program, Options options, kube::Client kube)
      : program_(std::move(program)),
        options_(std::move(options)),
        kube_(std::move(kube)),
        events_(kube_, pod_name(), pod_name()) {}

  Result<> run(const sigset_t& signals) {
    RETURN_IF_ERROR(check_selector(kube_, options_.own_namespace, "--selector", options_.selector));
    RETURN_IF_ERROR(check_selector(kube_, options_.own_namespace, "--namespace-selector", options_.namespace_selector));
    if (!options_.namespace_selector.empty()) namespaces_.emplace(kube_, options_.namespace_selector);
    auto kinds = TRY(controllers_of(program_, options_, kube_));
    for (ControllerKind& kind : kinds) stand_for(std::move(kind));
    // The three programs may share a pod, and only the legacy operator's first had this port.
    std::unique_ptr<http::Server> server;
    if (program_ == kMainProgram) {
      auto started = TRY(http::Server::start(options_.listen_address,
                                             {{"/metrics", [this] { return http::Reply{200, metrics_.text()}; }},
                                              {"/healthz", [] { return http::Reply{200, "ok\n"}; }},
                                              {"/readyz", [this] { return readiness(); }}}));
      server = std::move(started);
    }
    int signal = 0;
    while (sigwait(&signals, &signal) == 0 && signal == kWonSignal) start_won_controllers();
    stop_.request_stop();
    if (signal == kLostSignal) return fail(Code::Unavailable, "lost the leader's lock");
    log::info("stopping");
    return {};
  }

 private:
  void stand_for(ControllerKind kind) {
    Candidate& candidate = candidates_.emplace_back(std::move(kind));
    // Two programs in one pod must not take each other's hold on a lock for their own.
    const std::string identity = pod_name() + (candidate.kind.lock == program_ ? "" : "_" + program_);
    candidate.election.emplace(
        kube_, events_,
        kube::LeaderElection::Options{options_.own_namespace, lock_of(candidate.kind, options_.lock_name), identity},
        kube::LeaderElection::Handlers{[] { kill(getpid(), kWonSignal); }, [] { kill(getpid(), kLostSignal); }});
  }

  void start_won_controllers() {
    for (Candidate& candidate : candidates_) {
      if (!candidate.running.empty() || !candidate.election->holds()) continue;
      for (const kube::Resource resource : candidate.kind.resources) {
        const auto created = options_.create_crd ? controller::create_definition(kube_, resource) : Result<>();
        if (!created)
          log::warning("cannot create a CRD; its controller runs if it exists", {{"error", created.error().message}});
      }
      const auto may_act = [this, &candidate] { return candidate.election->holds() && !stop_.stop_requested(); };
      const Context context{kube_.with_stop(stop_.get_token()),
                            events_,
                            pool_,
                            metrics_,
                            options_.own_namespace,
                            candidate.kind.namespaces,
                            may_act,
                            {options_.selector, namespaces_ ? &*namespaces_ : nullptr},
                            options_.tenant_ranges};
      const std::scoped_lock lock(mutex_);
      for (const auto& start : candidate.kind.starts) candidate.running.push_back(start(context));
    }
  }

  http::Reply readiness() {
    const std::scoped_lock lock(mutex_);
    const bool ready = !candidates_.front().running.empty() && candidates_.front().running.front()->ready();
    return ready ? http::Reply{200, "ok\n"} : http::Reply{500, "not the leader, or the CRD is missing\n"};
  }

  std::string program_;
  Options options_;
  kube::Client kube_;
  kube::EventRecorder events_;
  etcd::Pool pool_{256, /*largest_message=*/4 << 20};  // only workers read keys
  controller::Metrics metrics_;
  std::optional<kube::NamespaceSet> namespaces_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::list<Candidate> candidates_;
};

Result<> run(const std::string& program, Options options) {
  const sigset_t signals = block_signals({SIGTERM, SIGINT, kWonSignal, kLostSignal});
  std::signal(SIGPIPE, SIG_IGN);
  allow_all_descriptors();  // for its workers too
  mallopt(M_ARENA_MAX, 2);  // or each of many threads would hold on to the most memory that it ever needed

  auto config = TRY(kube::load_config(options.kubeconfig));
  if (options.own_namespace.empty()) options.own_namespace = config.default_namespace;
  log::info("starting " + program, {{"version", ETCD_OPERATOR_VERSION}, {"namespace", options.own_namespace}});
  return Operator(program, std::move(options), kube::Client(std::move(config))).run(signals);
}

}  // namespace
}  // namespace etcdop::cmd

int main(int count, char** arguments) {
  if (count > 1 && std::string_view(arguments[1]) == "export") {
    const std::string worker = etcdop::sibling_program(etcdop::backup::kWorkerProgram);
    execvp(worker.c_str(), arguments);
    etcdop::log::error(etcdop::system_error("cannot run " + worker).message);
    return 1;
  }
  if (count > 1 && std::string_view(arguments[1]) == "guard") {
    const auto result = etcdop::cmd::run_guard({arguments + 2, arguments + count});
    if (!result) etcdop::log::error(result.error().message);
    return result ? 0 : 1;
  }
  std::string program = std::filesystem::path(arguments[0]).filename();
  if (program != etcdop::cmd::kBackupProgram && program != etcdop::cmd::kRestoreProgram)
    program = etcdop::cmd::kMainProgram;
  auto options = etcdop::controller::parse_options(program, ETCD_OPERATOR_VERSION, {arguments + 1, arguments + count});
  if (!options) return options.error();
  const auto result = etcdop::cmd::run(program, std::move(*options));
  if (!result) etcdop::log::error(result.error().message);
  return result ? 0 : 1;
}
