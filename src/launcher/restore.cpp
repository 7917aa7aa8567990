#include "launcher/restore.h"

#include <unistd.h>

#include <csignal>

#include "base/process.h"
#include "base/text.h"
#include "datadir/standby.h"
#include "datadir/unpack.h"
#include "launcher/diagnosis.h"
#include "launcher/setup.h"
#include "protocol/restore_channel.h"

namespace etcdop::launcher {
namespace {

namespace fs = std::filesystem;

constexpr char kRootPasswordHash[] = "root-password";

Result<> copy_program(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
  if (!error) fs::permissions(to, fs::perms(0755), error);
  if (error) return fail(Code::Internal, "cannot copy " + from.native() + ": " + error.message());
  return {};
}

// Copies nothing for a static program.
Result<> copy_libraries(const fs::path& program, const fs::path& tools) {
  for (const char* loader : {"/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"}) {
    const auto listing = output_of({loader, "--list", program});
    if (!listing) continue;
    // Lines such as "libc.so.6 => /lib/libc.so.6 (0x7f00)".
    for (const std::string& line : split(*listing, '\n')) {
      const std::vector<std::string> words = split(trim(line), ' ');
      if (words.size() < 3 || words[1] != "=>") continue;
      RETURN_IF_ERROR(copy_program(words[2], tools / fs::path(words[0]).filename()));
    }
    return copy_program(loader, tools / "loader");
  }
  return {};
}

}  // namespace

Result<std::string> install_restore_tools(const fs::path& etcdutl, const fs::path& tools) {
  std::error_code ignored;  // copying reports it
  fs::create_directory(tools, ignored);
  RETURN_IF_ERROR(copy_program(etcdutl, tools / "etcdutl"));
  RETURN_IF_ERROR(copy_libraries(etcdutl, tools));
  return protocol::write_identity(tools);
}

// The launcher is static, and so has no bcrypt.
Result<> install_root_password(const fs::path& worker, const fs::path& password, const fs::path& tools) {
  if (access(password.c_str(), F_OK) != 0) return {};
  return replace_file(tools / kRootPasswordHash, TRY(output_of({worker, "hash-password", password})));
}

Restore::Restore(Order order) : order_(std::move(order)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

Restore::~Restore() {
  thread_.request_stop();
  thread_.join();
  std::error_code ignored;
  fs::remove_all(order_.staging, ignored);
}

Restore::Progress Restore::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void Restore::publish(Progress progress) {
  const std::scoped_lock lock(mutex_);
  progress_ = std::move(progress);
}

Result<> Restore::move_to(const fs::path& data) const { return move_file(order_.staging / "data", data); }

void Restore::run(const std::stop_token& stop) {
  for (int failures = 1; !stop.stop_requested(); ++failures) {
    std::error_code ignored;  // writing the snapshot reports it
    fs::remove_all(order_.staging, ignored);
    fs::create_directory(order_.staging, ignored);
    const auto done = receive(stop).and_then([&] { return unpack(stop); }).and_then([&] { return adapt(); });
    fs::remove(order_.staging / "snapshot", ignored);
    if (done) {
      say("the snapshot is unpacked");
      publish({.unpacked = true});
      return;
    }
    publish({.problem = done.error().message});
    pause_for(backoff(failures, 200ms, 30s), stop);
  }
}

Result<> Restore::receive(const std::stop_token& stop) {
  const auto identity = TRY(protocol::read_identity(order_.tools));
  const auto listener = TRY(protocol::listen_on(order_.port));
  publish({.listening = true, .problem = progress().problem});
  while (auto caller = protocol::next_caller(listener, stop)) {
    auto channel = protocol::RestoreChannel::accept(std::move(*caller), identity, order_.restore_snapshot.sha256);
    if (!channel) continue;
    publish({.problem = progress().problem});
    return channel->receive(order_.staging / "snapshot", order_.restore_snapshot.sha256, stop)
        .transform_error([](const Error& error) { return error.during("receiving the snapshot"); });
  }
  return fail(Code::Unavailable, "stopped");
}

Result<> Restore::unpack(const std::stop_token& stop) const {
  const auto etcdutl = [&](const fs::path& file) { return run_etcdutl(file, stop); };
  return during("unpacking the snapshot",
                datadir::unpack_in_place(order_.staging / "snapshot", order_.staging / "data", etcdutl));
}

Result<> Restore::run_etcdutl(const fs::path& file, const std::stop_token& stop) const {
  std::vector<std::string> command;
  if (access((order_.tools / "loader").c_str(), X_OK) == 0)
    command = {order_.tools / "loader", "--library-path", order_.tools};
  command.insert(command.end(),
                 {order_.tools / "etcdutl", "snapshot", "restore", file, "--skip-hash-check",
                  "--data-dir=" + (order_.staging / "data").native(), "--name=" + order_.member,
                  "--initial-cluster=" + order_.initial_cluster, "--initial-cluster-token=" + order_.token,
                  "--initial-advertise-peer-urls=" + order_.peer_url});
  if (order_.restore_snapshot.revision_bump > 0) {
    command.insert(command.end(),
                   {"--bump-revision=" + std::to_string(order_.restore_snapshot.revision_bump), "--mark-compacted"});
  }
  auto child = TRY(Process::start(command, {.environment = Process::Words()}));
  const std::string output = [&] {
    const std::stop_callback interrupt(stop, [&] { child.signal(SIGKILL); });
    return child.channel().read_all().value_or("");
  }();
  if (child.wait() == 0) return {};
  const std::size_t cause = std::min({output.rfind("Error: "), output.find("panic: "), output.size()});
  return fail(Code::Internal, "etcdutl has failed: " +
                                  output.substr(cause, std::min<std::size_t>(output.find('\n', cause) - cause, 300)));
}

Result<> Restore::adapt() const {
  auto database = TRY(datadir::Database::open(order_.staging / "data"));
  // They name members that are gone. etcd raises again any that still applies.
  RETURN_IF_ERROR(database.replace("alarm", {}));
  RETURN_IF_ERROR(datadir::end_standby(database));
  const std::string hash = read_file(order_.tools / kRootPasswordHash).value_or("");
  if (order_.for_standby) {
    if (hash.empty())
      return fail(Code::NotReady, "the standby's Secret was missing when this pod started; delete the pod");
    RETURN_IF_ERROR(datadir::make_standby(database, hash));
  } else if (!hash.empty()) {
    // The data may be of another cluster, or from before any password that the operator knows.
    RETURN_IF_ERROR(database.set_root_password(hash));
  }
  return datadir::raise_raft_index(order_.staging / "data", order_.restore_snapshot.first_revision);
}

}  // namespace etcdop::launcher
