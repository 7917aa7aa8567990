#include "launcher/supervisor.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>

#include "base/text.h"
#include "datadir/database.h"
#include "launcher/standby.h"
#include "launcher/wal.h"
#include "pki/encoding.h"
#include "protocol/restore_channel.h"

namespace etcdop::launcher {
namespace {

constexpr Duration kSteadyAfter = 5s;
constexpr Duration kForgiveAfter = 60s;
// Outlasts a change of the operator's leader.
constexpr Duration kHoldWithoutOperator = 30s;
// etcd waits for its clients' streams, and without a quorum may never finish.
constexpr Duration kKillAfter = 15s;
// For a promotion all members stop at once, and the leader would wait seconds for another to take over. etcd writes its
// database every 100 ms, and the operator checks that nothing is missing there.
constexpr Duration kKillStandbyAfter = 250ms;

// Under the shortest timeout that a probe can have.
constexpr Duration kProbeHeld = 900ms;

// etcd names another peer in each line, and the operator's status should not follow that.
constexpr Duration kPeerErrorLasts = 10s;

// etcd exits if a setting is given both ways.
std::vector<std::string> flags_for(const protocol::SpaceConfig& space) {
  std::vector<std::string> flags;
  if (space.quota != 0 && environment_variable("ETCD_QUOTA_BACKEND_BYTES").empty())
    flags.push_back("--quota-backend-bytes=" + std::to_string(space.quota));
  if (space.snapshot_count != 0 && environment_variable("ETCD_SNAPSHOT_COUNT").empty())
    flags.push_back("--snapshot-count=" + std::to_string(space.snapshot_count));
  return flags;
}

// While etcd defragments it holds every request.
bool is_ready(const protocol::LauncherStatus& status) {
  return status.serving && !status.defragmenting && !status.unused;
}

}  // namespace

Supervisor::Supervisor(const Setup& setup)
    : setup_(setup),
      volume_(setup.flag("data-dir"), setup.flag("initial-cluster-token"), setup.flag("name")),
      config_source_(setup),
      hosts_(setup.in_pod(protocol::kLauncherFolder) / "hosts"),
      certificates_(setup),
      monitor_(setup),
      state_{.pod_uid = setup.pod_uid, .image = setup.command.image, .version = setup.command.version} {}

Result<> Supervisor::run() {
  const FileDescriptor signals(signalfd(-1, &signals_, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals) return fail(system_error("signalfd"));
  // Only for speed: the launcher config is read on every tick as well.
  const FileDescriptor config_changes(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  inotify_add_watch(config_changes.get(), setup_.in_pod(protocol::kLauncherConfigFolder).c_str(),
                    IN_MOVED_TO | IN_CREATE);

  std::unique_ptr<http::Server> server;
  while (etcd_ || !terminated_) {
    read_config();
    if (etcd_) tend_etcd();
    if (!etcd_ && !terminated_ && Clock::now() >= next_start_) {
      if (const auto started = start_if_possible(); !started) {
        set_state(State::Unusable, started.error().message);
        next_start_ = Clock::now() + 250ms;
      }
    }
    follow_handover();
    {
      const std::scoped_lock lock(mutex_);
      published_ = state_;
      expected_cluster_id_ = config_.cluster_id;
    }
    // Not before the volume has been looked at: a first status of "empty" must be true.
    if (!server) server = TRY(start_server());
    if (etcd_ || !terminated_) wait_for_news(signals.get(), config_changes.get());
  }
  return {};
}

Result<std::unique_ptr<http::Server>> Supervisor::start_server() {
  using http::Reply;
  const auto report = [this] {
    last_asked_ = Clock::now();
    return Reply{200, protocol::encode(status())};
  };
  const auto take_config = [this](const std::string& body) {
    const auto taken = config_source_.post(body, status().nonce);
    return taken ? Reply{200} : Reply{403, taken.error().message};
  };
  return http::Server::start(":" + std::to_string(setup_.port),
                             {{protocol::kReadyPath, [this] { return Reply{answer_probe() ? 200 : 503}; }},
                              {protocol::kSnapshotWantedPath, [this] { return Reply{snapshot_wanted_ ? 200 : 404}; }},
                              {protocol::kStatusPath, report}},
                             {{protocol::kConfigPath, take_config}});
}

// The kubelet asks once a second. Until the first yes a probe is held, so that it hears that at once.
bool Supervisor::answer_probe() {
  for (const auto deadline = Clock::now() + kProbeHeld; !is_ready(status()); std::this_thread::sleep_for(20ms))
    if (has_been_ready_ || Clock::now() >= deadline) return false;
  return has_been_ready_ = true;
}

void Supervisor::wait_for_news(int signals, int config_changes) {
  std::array<pollfd, 3> sources{
      {{signals, POLLIN}, {config_changes, POLLIN}, {has_output_ ? etcd_->channel().get() : -1, POLLIN}}};
  const bool expectant = !etcd_ || asked_to_stop_ || state_.unused || config_.tls.approved != state_.tls_in_use;
  poll(sources.data(), sources.size(), expectant ? 50 : 1000);
  if (sources[2].revents != 0) relay_output();
  std::array<char, 4096> ignored{};
  while (read(config_changes, ignored.data(), ignored.size()) > 0) {
  }
  for (signalfd_siginfo signal{}; read(signals, &signal, sizeof signal) > 0;) {
    if ((signal.ssi_signo != SIGTERM && signal.ssi_signo != SIGINT) || terminated_) continue;
    terminated_ = Clock::now();
    if (holding()) say("told to stop, but this is the only copy of the data: serving until the operator has moved it");
  }
}

void Supervisor::read_config() {
  const auto text = config_source_.read();
  if (text && *text != config_text_) {
    config_text_ = *text;
    state_.config_hash = stable_hash(config_text_);
    if (auto config = protocol::decode_launcher_config(config_text_))
      config_ = std::move(*config);
    else
      say("keeping the last launcher config: " + config.error().message);
  }
  if (const auto written = hosts_.follow(config_, wall_time()); !written) say(written.error().message);
  // A failure here leaves the present copy in use. Having none is reported when etcd is to start.
  if (etcd_ && certificates_.follow(config_.tls, wall_time())) state_.tls_in_use = certificates_.in_use();
}

void Supervisor::follow_handover() {
  const bool has_own_data = etcd_ || state_.state == State::Running || state_.state == State::Crashing ||
                            (state_.state == State::Unusable && setup_.has_copied_volume());
  const bool wanted = has_own_data && !config_.handover.token.empty();
  if (handover_ && (!wanted || handover_->order() != config_.handover)) handover_.reset();
  if (!handover_ && wanted)
    handover_.emplace(config_.handover, setup_.flag("data-dir") + "/" + datadir::kDatabaseFile, protocol::kRestorePort);
}

void Supervisor::relay_output() {
  const auto output = etcd_->read(1s);
  has_output_ = output.has_value();
  if (!output) return;
  diagnosis_.read(*output);
  std::fwrite(output->data(), 1, output->size(), stderr);
}

bool Supervisor::holding() const {
  return config_.hold && monitor_.findings().answering &&
         Clock::now() - std::max(last_asked_.load(), *terminated_) < kHoldWithoutOperator;
}

void Supervisor::follow_first_start() {
  if (!unproven_start_token_.empty() && volume_.has_log()) {
    unproven_start_token_.clear();
    volume_.note_log();
  }
  if (monitor_.findings().answering) volume_.note_answer();
  state_.unused = volume_.is_unused();
}

void Supervisor::tend_etcd() {
  if (state_.unused) follow_first_start();
  if (const auto code = etcd_->reap()) {
    while (has_output_) relay_output();
    note_exit(*code);
    return;
  }
  const auto uptime = Clock::now() - started_;
  state_.steady = uptime >= kSteadyAfter;
  const bool serving = monitor_.findings().voter_with_leader;
  if (state_.steady || serving) set_state(State::Running, "");
  if (uptime >= kForgiveAfter) failures_ = 0;
  if (serving)
    state_.peer_error.clear();
  else if (state_.steady && Clock::now() - peer_error_read_ >= kPeerErrorLasts && !diagnosis_.peer_error().empty()) {
    state_.peer_error = diagnosis_.peer_error();
    peer_error_read_ = Clock::now();
  }
  if (serving && config_.space.most_wal_files > 0) purge_wal(setup_.flag("data-dir"), config_.space.most_wal_files);
  if (is_being_promoted() || (terminated_ && !holding()))
    stop_etcd("stopping etcd");
  else if (!terminated_ && is_told_to_restart(state_, config_))
    stop_etcd("restarting etcd, which reads its CAs and its quota only when it starts");
  else if (join_ && (asked_to_stop_ || has_stalled_in_joining()))
    stop_etcd("restarting etcd, which has joined, but waits for an entry that came within its snapshot");
}

bool Supervisor::has_stalled_in_joining() {
  return !monitor_.findings().answering &&
         join_->needs_restart(std::chrono::floor<Duration>(Clock::now() - started_),
                              [this] { return monitor_.is_listed_with_client_urls(); });
}

bool Supervisor::follows_as_standby() const { return config_.standby && config_.standby->follows(); }
bool Supervisor::is_being_promoted() const { return state_.standby && !follows_as_standby(); }

void Supervisor::stop_etcd(const char* why) {
  const auto has_data_open = [&] { return etcd_->uses(setup_.flag("data-dir")); };
  if (!asked_to_stop_) {
    say(why);
    had_data_open_ = has_data_open() == true;
    asked_to_stop_ = Clock::now();
    monitor_.etcd_stopped();
    etcd_->signal(SIGTERM);
  } else if (had_data_open_ && has_data_open() == false) {
    had_data_open_ = false;
    // Its clients are gone and its files are synced, but it often waits one more second for its peers' connections.
    say("etcd has closed its data");
    etcd_->signal(SIGKILL);
  } else if (Clock::now() - *asked_to_stop_ >= (is_being_promoted() ? kKillStandbyAfter : kKillAfter)) {
    etcd_->signal(SIGKILL);
  }
}

void Supervisor::note_exit(int code) {
  etcd_.reset();
  join_.reset();
  state_.steady = false;
  const bool asked = std::exchange(asked_to_stop_, std::nullopt).has_value();
  if (!asked) monitor_.etcd_stopped();
  const bool out_of_memory = code == 128 + SIGKILL && count_oom_kills() > oom_kills_;
  if (out_of_memory) state_.out_of_memory_at = wall_time();
  const std::string problem = out_of_memory ? "the kernel killed etcd, which was out of memory"
                                            : "etcd exited with " + std::to_string(code) + ": " + diagnosis_.summary();
  if (!asked) next_start_ = Clock::now() + backoff(++failures_, 100ms, 5s);
  if (!unproven_start_token_.empty() && !volume_.has_log()) {
    // It never spoke to a peer, so its ID can safely get another start token.
    state_.returned_nonce = std::exchange(unproven_start_token_, "");
    next_start_ = Clock::now() + backoff(failures_, 1s, 15s);
    set_state(State::Empty, problem);
  } else if (!asked && failures_ > 1 && volume_.has_blank_log()) {
    set_state(State::Damaged, "its write-ahead log is empty");
  } else if (!asked && failures_ > 1) {
    state_.data_minor = volume_.minor();
    set_state(diagnosis_.blames_data() ? State::Damaged : State::Crashing, problem);
  } else if (!asked) {
    say(problem);
  }
  unproven_start_token_.clear();
}

Result<> Supervisor::start_if_possible() {
  RETURN_IF_ERROR(check_environment());
  if (!version_checked_) RETURN_IF_ERROR(check_version(setup_));
  version_checked_ = true;
  RETURN_IF_ERROR(volume_.lock());
  if (config_.inherited) RETURN_IF_ERROR(volume_.inherit());
  const auto content = TRY(volume_.inspect());
  if (content == Volume::Content::Foreign) {
    set_state(State::Foreign, "its volume holds data that is not this member's, and that data is left untouched");
    return {};
  }
  if (content == Volume::Content::Own && setup_.has_copied_volume())
    return fail(Code::Unsupported, "its volume is a copy from another namespace, and only seeds a new cluster");
  if (const auto followed = certificates_.follow(config_.tls, wall_time()); certificates_.in_use().empty())
    RETURN_IF_ERROR(followed);
  state_.tls_in_use = certificates_.in_use();
  state_.start_id = config_.tls.start_id;
  // Until the operator has seen the cluster run, the version of an inherited volume may be no more than the spec's
  // word.
  if (content == Volume::Content::Own && config_.inherited && config_.cluster_id == 0) {
    const int own = setup_.command.version.minor;
    const int written_by = volume_.minor();
    if (written_by != 0 && (own < written_by || own > written_by + 1)) {
      state_.data_minor = written_by;
      return fail(Code::Unsupported, "its data is of etcd " + api::minor_text(written_by) + ", which " +
                                         setup_.command.version.text() + " must not open");
    }
  }
  if (!TRY(follow_standby(content == Volume::Content::Own))) return {};
  // With `existing` and no peers named, etcd exits if its data has vanished since we looked.
  if (content == Volume::Content::Own) return start({"--initial-cluster-state=existing"});

  if (state_.returned_nonce.empty()) state_.returned_nonce = volume_.unused_nonce();
  if (state_.nonce.empty()) state_.nonce = pki::hex_encode(pki::random_bytes(12));
  const std::string snapshot_problem = follow_restore();
  set_state(State::Empty, state_.returned_nonce.empty() ? snapshot_problem : state_.problem);
  const auto& start_token = config_.start_token;
  if (!start_token || start_token->nonce != state_.nonce) return {};
  const bool restoring = start_token->kind == protocol::StartToken::Kind::Restore;
  if (restoring && state_.unpacked_sha256.empty()) return {};
  RETURN_IF_ERROR(volume_.claim());
  if (restoring) {
    RETURN_IF_ERROR(restore_->move_to(setup_.flag("data-dir")));
    restore_.reset();
    state_.nonce.clear();
    say("starting from the snapshot");
    return start({"--initial-cluster-state=existing"});
  }
  const bool bootstrapping = start_token->kind == protocol::StartToken::Kind::Bootstrap;
  if (bootstrapping) std::this_thread::sleep_for(delay_of_bootstrap(setup_.flag("name"), start_token->initial_cluster));
  RETURN_IF_ERROR(volume_.note_first_start(state_.nonce));
  say(bootstrapping ? "bootstrapping the cluster" : "joining the cluster");
  RETURN_IF_ERROR(start({"--initial-cluster=" + start_token->initial_cluster,
                         bootstrapping ? "--initial-cluster-state=new" : "--initial-cluster-state=existing"}));
  unproven_start_token_ = std::exchange(state_.nonce, "");
  if (!bootstrapping) join_.emplace();
  return {};
}

// Says whether etcd may start.
Result<bool> Supervisor::follow_standby(bool has_data) {
  const std::string data = setup_.flag("data-dir");
  const bool stays_stopped = config_.standby && config_.standby->stop;
  state_.standby = config_.standby.has_value();
  if (!stays_stopped) state_.stopped_at.reset();
  if (follows_as_standby()) return true;
  // No member joins during a promotion.
  if (!has_data) return !config_.standby;
  Result<> done;
  if (!stays_stopped)
    done = leave_standby(data, config_.standby ? config_.standby->promotion : std::nullopt);
  else if (!state_.stopped_at)
    done = stop_point_of(data).transform([&](const protocol::StopPoint& point) { state_.stopped_at = point; });
  if (failed_with(done, Code::Corrupt)) {
    set_state(State::Damaged, done.error().message);
    next_start_ = Clock::now() + 1s;
    return false;
  }
  RETURN_IF_ERROR(done);
  if (stays_stopped) set_state(State::Running, "");
  return !stays_stopped;
}

// Receives and unpacks the snapshot that the launcher config names. Returns what is wrong, if anything.
std::string Supervisor::follow_restore() {
  const Restore::Order order{config_.restore_snapshot.value_or(protocol::RestoreSnapshot{}),
                             config_.restore_members,
                             setup_.flag("name"),
                             setup_.flag("initial-advertise-peer-urls"),
                             setup_.flag("initial-cluster-token"),
                             setup_.in_pod(protocol::kLauncherFolder) / kRestoreTools,
                             std::filesystem::path(setup_.flag("data-dir")).parent_path() / "restore",
                             protocol::kRestorePort,
                             config_.standby.has_value()};
  if (restore_ && restore_->order() != order) restore_.reset();
  if (!restore_ && config_.restore_snapshot) restore_.emplace(order);
  const Restore::Progress progress = restore_ ? restore_->progress() : Restore::Progress{};
  snapshot_wanted_ = progress.listening;
  state_.unpacked_sha256 = progress.unpacked ? order.restore_snapshot.sha256 : "";
  return progress.problem;
}

Result<> Supervisor::start(const std::vector<std::string>& cluster_flags) {
  RETURN_IF_ERROR(certificates_.write_trust(config_.tls));
  std::vector<std::string> argv = setup_.argv;
  argv.append_range(setup_.command.flags);
  argv.append_range(flags_for(config_.space));
  argv.append_range(cluster_flags);
  Process::Options options;
  if (follows_as_standby()) options.environment = equip_as_standby(setup_, argv);
  oom_kills_ = count_oom_kills();
  etcd_.emplace(TRY(Process::start(argv, options)));
  state_.standby = follows_as_standby();
  state_.quota = config_.space.quota;
  state_.unused = volume_.is_unused();
  state_.peer_error.clear();
  has_output_ = true;
  diagnosis_ = {};
  started_ = Clock::now();
  monitor_.etcd_started();
  // One that keeps exiting is not called running again until it has stayed up.
  if (state_.state != State::Crashing && state_.state != State::Damaged) set_state(State::Running, "");
  return {};
}

void Supervisor::set_state(State state, const std::string& problem) {
  if (!problem.empty() && problem != state_.problem) say(problem);
  state_.state = state;
  state_.problem = problem;
}

protocol::LauncherStatus Supervisor::status() const {
  const Monitor::Findings findings = monitor_.findings();
  const std::scoped_lock lock(mutex_);
  protocol::LauncherStatus status = published_;
  status.answering = findings.answering;
  status.serving = findings.voter_with_leader;
  status.defragmenting = findings.defragmenting;
  if (monitor_.asks_health()) status.unhealthy = findings.voter_with_leader && findings.fails_health;
  status.db_size_in_use = findings.db_size_in_use;
  status.unresolved_host = findings.unresolved_host;
  status.time = wall_time();
  if (status.steady) status.voters = findings.voters;
  if (findings.cluster_id != 0 && expected_cluster_id_ != 0 && findings.cluster_id != expected_cluster_id_) {
    status.state = State::Foreign;
    status.problem = "its data is of another cluster";
    status.serving = false;
  }
  return status;
}

}  // namespace etcdop::launcher
