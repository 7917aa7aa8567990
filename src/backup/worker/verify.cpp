#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>

#include "backup/process.h"
#include "backup/worker/work.h"
#include "base/text.h"
#include "etcd/client.h"

namespace etcdop::backup {
namespace {

namespace fs = std::filesystem;

constexpr Duration kPatience = 15min;
constexpr std::string_view kScratchPrefix = "etcd-verify-";

class ScratchFolder {
 public:
  ScratchFolder() {
    std::error_code error;
    const fs::path parent = fs::temp_directory_path(error);
    // A worker that was killed leaves its folder behind.
    for (fs::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
      if (entry->path().filename().native().starts_with(kScratchPrefix) &&
          entry->last_write_time(error) < fs::file_time_type::clock::now() - 1h && !error) {
        fs::remove_all(entry->path(), error);
      }
    }
    std::string pattern = parent / (std::string(kScratchPrefix) + "XXXXXX");
    if (mkdtemp(pattern.data()) != nullptr) path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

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
    if (bind(holder.get(), generic, size) == 0 && getsockname(holder.get(), generic, &size) == 0) {
      number = ntohs(address.sin_port);
    }
  }
  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(number); }
};

// Runs `command` until `done` says so, or else until it ends well.
Result<> run(const Work& work, const std::vector<std::string>& command, const std::function<bool()>& done = nullptr) {
  auto process = Process::start(command, Process::Errors::WithOutput);
  RETURN_IF_ERROR(process);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::string last_words;
  while (const auto output = process->read(200ms)) {
    last_words += *output;
    last_words.erase(0, last_words.size() - std::min<std::size_t>(last_words.size(), 400));
    if (work.stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
      return fail(Code::Unavailable, command[0] + " did not finish in time");
    }
    work.report({"Verifying"});
    if (done && done()) return {};
  }
  const int code = process->wait();
  if (code == 0 && !done) return {};
  return fail(Code::Corrupt,
              command[0] + " ended with code " + std::to_string(code) + ": " + std::string(trim(last_words)));
}

}  // namespace

Result<> verify(const Work& work, const Outcome& stored) {
  const ScratchFolder scratch;
  if (scratch.path().empty())
    return fail(Code::Invalid, "verify needs a writable volume at /tmp in the operator's pod");
  const fs::path file = scratch.path() / "snapshot";
  const auto fetched = fetch_to_file(work, stored.key, "Verifying", file);
  RETURN_IF_ERROR(fetched);
  if (fetched->sha256 != stored.sha256) return fail(Code::Corrupt, "the store returns other bytes than it was given");

  const std::string data = "--data-dir=" + (scratch.path() / "data").native();
  RETURN_IF_ERROR(run(work, {"etcdutl", "snapshot", "restore", file, data}));
  const ReservedPort clients;
  const ReservedPort peers;
  const etcd::Client client =
      etcd::Pool().client({.address = "127.0.0.1", .port = clients.number, .login = work.task.members.front().login});
  std::int64_t revision = 0;
  RETURN_IF_ERROR(run(work,
                      {"etcd", data, "--log-level=error", "--listen-peer-urls=" + peers.url(),
                       "--listen-client-urls=" + clients.url(), "--advertise-client-urls=" + clients.url()},
                      [&] {
                        if (client.health()) revision = client.status().value_or(etcd::Status{}).revision;
                        return revision > 0;
                      }));
  if (revision >= fetched->revision) return {};
  return fail(Code::Corrupt, "restored, it serves revision " + std::to_string(revision) + ", not " +
                                 std::to_string(fetched->revision));
}

}  // namespace etcdop::backup
