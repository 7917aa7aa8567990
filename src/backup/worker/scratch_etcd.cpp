#include "backup/worker/scratch_etcd.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "api/releases.h"
#include "backup/snapshot.h"
#include "base/text.h"
#include "pki/certificate.h"

namespace etcdop::backup {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr Duration kTimeout = 15min;

// Bound and not listening, with SO_REUSEADDR: nobody else is given the port, and etcd can still take it.
struct ReservedPort {
  FileDescriptor holder{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int number = 0;

  ReservedPort() {
    const int yes = 1;
    setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(holder.get(), generic, size) == 0 && getsockname(holder.get(), generic, &size) == 0)
      number = ntohs(address.sin_port);
  }
  [[nodiscard]] std::string address() const { return host_and_port("127.0.0.1", number); }
};

// etcd would take any ETCD_ variable of ours for a flag.
Result<Process> launch(std::vector<std::string> command) {
  command[0] = sibling_program(command[0]);
  return Process::start(std::move(command), {.environment = Process::Words(), .without_input = true});
}

bool is_installed(const std::string& name) {
  const auto has_it = [&](const std::string& folder) { return access((folder + "/" + name).c_str(), X_OK) == 0; };
  return sibling_program(name) != name || std::ranges::any_of(split(environment_variable("PATH"), ':'), has_it);
}

void keep_last_words(std::string& words, std::string_view more) {
  words += more;
  words.erase(0, words.size() - std::min<std::size_t>(words.size(), 400));
}

// Waits until `done` says so, or else until the program ends well.
Result<> await(const std::stop_token& stop, const std::string& name, Process& process,
               const std::function<bool()>& done = nullptr) {
  const auto started = Clock::now();
  std::string last_words;
  while (const auto output = process.read(Clock::now() - started < 2s ? 10ms : 200ms)) {
    keep_last_words(last_words, *output);
    if (stop.stop_requested() || Clock::now() - started > kTimeout)
      return fail(Code::Unavailable, name + " did not finish in time");
    if (done && done()) return {};
  }
  const int code = process.wait();
  // etcd ends by the signal that stopped it, once it has written everything.
  if ((code == 0 || code == 128 + SIGTERM) && !done) return {};
  // The snapshot has passed its checksum, so the cause is more likely here, such as a full volume.
  return fail(Code::Internal, name + " ended with code " + std::to_string(code) + ": " + std::string(trim(last_words)));
}

}  // namespace

Result<int> tools_to_open(int minor) {
  if (const auto tools = api::tools_for(minor)) return *tools;
  return fail(Code::Unsupported,
              "the snapshot is from a newer etcd, " + api::minor_text(minor) + ", than this operator can restore");
}

ScratchEtcd::ScratchEtcd(std::stop_token stop) : stop_(std::move(stop)) {
  std::error_code error;  // `save` reports it
  std::string pattern = fs::temp_directory_path(error) / "etcd-scratch-XXXXXX";
  if (!error && mkdtemp(pattern.data()) != nullptr) folder_ = pattern;
}

ScratchEtcd::~ScratchEtcd() {
  etcd_.reset();
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Result<> ScratchEtcd::save(const Source& snapshot) {
  if (folder_.empty()) return fail(Code::Invalid, "a scratch etcd needs a writable volume at /tmp");
  const fs::path path = folder_ / "snapshot";
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) return fail(Code::Internal, system_error(path.native()).message);
  return snapshot([&](std::string_view bytes) { return file.write_all(bytes); });
}

Source ScratchEtcd::saved() const {
  return [this](const Sink& sink) -> Result<> { return TRY(store::open_directory(folder_))->get("snapshot", sink); };
}

// `etcd-operator export` also runs where there is only the user's own etcd.
std::string ScratchEtcd::program(std::string_view name) const {
  const std::string ours = api::tool_name(name, tools_minor_);
  return is_installed(ours) || !is_installed(std::string(name)) ? ours : std::string(name);
}

// With auth on, etcd takes the name in a client's certificate for the user. It also keeps other processes out
// of every port: the one for peers serves keys too.
Result<etcd::Tls> ScratchEtcd::write_certificates() const {
  const Time from = wall_time() - 1h;
  const Time until = from + 24h * 30;
  const auto ca = TRY(pki::make_ca("scratch", from, until));
  const auto leaf = TRY(pki::issue(ca, {"root", {}, {"127.0.0.1"}, true, true, from, until}));
  for (const auto& [name, pem] : {std::pair("ca", ca.certificate), {"cert", leaf.certificate}, {"key", leaf.key}}) {
    const FileDescriptor file(open((folder_ / name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    RETURN_IF_ERROR(file.write_all(pem));
  }
  return etcd::Tls{ca.certificate, leaf.certificate, leaf.key};
}

Result<> ScratchEtcd::unpack() {
  auto etcdutl =
      TRY(launch({program("etcdutl"), "snapshot", "restore", folder_ / "snapshot", "--data-dir", folder_ / "data"}));
  RETURN_IF_ERROR(await(stop_, "etcdutl", etcdutl));
  std::error_code ignored;
  fs::remove(folder_ / "snapshot", ignored);

  auto database = TRY(datadir::Database::open(folder_ / "data"));
  RETURN_IF_ERROR(database.read("cluster").transform([&](datadir::Bucket bucket) { cluster_ = std::move(bucket); }));
  RETURN_IF_ERROR(database.leases().transform([&](Lifetimes leases) { leases_ = std::move(leases); }));
  Lifetimes endless = leases_;
  for (auto& [lease, lifetime] : endless) lifetime = kEndlessLease;
  RETURN_IF_ERROR(database.set_leases(endless));
  // The source's alarms would refuse every write.
  return database.replace("alarm", {});
}

Result<etcd::Client> ScratchEtcd::start(int minor) {
  const auto in_folder = [&](const std::string& flag, const char* name) { return flag + (folder_ / name).native(); };
  tools_minor_ = TRY(tools_to_open(minor));
  RETURN_IF_ERROR(unpack());
  const auto tls = TRY(write_certificates());

  const ReservedPort clients;
  const ReservedPort http;
  const ReservedPort peers;
  peer_port_ = peers.number;
  auto etcd = TRY(launch({program("etcd"), in_folder("--data-dir=", "data"), "--log-level=panic",
                          "--listen-peer-urls=https://" + peers.address(), "--peer-client-cert-auth",
                          in_folder("--peer-trusted-ca-file=", "ca"), in_folder("--peer-cert-file=", "cert"),
                          in_folder("--peer-key-file=", "key"), "--listen-client-urls=https://" + clients.address(),
                          "--advertise-client-urls=https://" + clients.address(), "--client-cert-auth",
                          in_folder("--trusted-ca-file=", "ca"), in_folder("--cert-file=", "cert"),
                          in_folder("--key-file=", "key"), "--enable-grpc-gateway=false",
                          // With a port of its own for HTTP, gRPC does not go through Go's slower HTTP server.
                          "--listen-client-http-urls=https://" + http.address(), "--unsafe-no-fsync",
                          "--heartbeat-interval=5", "--election-timeout=25", "--snapshot-count=5000",
                          // One revision may be the deletion of any number of keys.
                          "--max-txn-ops=2000000000", "--max-request-bytes=2000000000", "--quota-backend-bytes=-1"}));
  etcd_.emplace(std::move(etcd));
  const etcd::Pool pool;
  const etcd::Target target{.address = "127.0.0.1", .port = clients.number, .tls = tls};
  const auto serves = [&] { return pool.client(target, 2s).range({"health"}, {.count_only = true}).has_value(); };
  if (const auto started = await(stop_, "etcd", *etcd_, serves); !started) {
    etcd_.reset();
    return fail(started.error());
  }
  return pool.client(target, 1min);
}

Result<Source> ScratchEtcd::finish(const Lifetimes& leases) {
  etcd_->signal(SIGTERM);
  RETURN_IF_ERROR(await(stop_, "etcd", *etcd_));
  etcd_.reset();
  auto database = TRY(datadir::Database::open(folder_ / "data"));
  RETURN_IF_ERROR(database.set_leases(leases));
  RETURN_IF_ERROR(database.replace("cluster", cluster_));
  return with_checksum([file = std::make_shared<datadir::Database>(std::move(database))](const Sink& sink) {
    return file->stream(sink);
  });
}

Error ScratchEtcd::explain(const Error& error) {
  if (!etcd_) return error;
  std::string last_words;
  while (const auto output = etcd_->read(100ms)) {
    if (output->empty()) return error;
    keep_last_words(last_words, *output);
  }
  const int code = etcd_->wait();
  return {Code::Internal,
          "the scratch etcd ended with code " + std::to_string(code) + ": " +
              (code == 128 + SIGKILL ? "it may have run out of memory" : std::string(trim(last_words)))};
}

}  // namespace etcdop::backup
