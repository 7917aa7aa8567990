#include "plugin/kubectl.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "api/names.h"
#include "base/spawn.h"
#include "base/text.h"

namespace etcdop::plugin {

Result<std::unique_ptr<Kubectl>> Kubectl::start(const Arguments& given, const Words& words,
                                                const std::vector<int>& streams) {
  Words command{"kubectl"};
  for (const Flag& flag : kubectl_flags()) {
    if (flag.name == "request-timeout") continue;  // it would cut a stream short
    for (const std::string& value : given.values(flag.name)) command.push_back("--" + flag.name + "=" + value);
  }
  command.append_range(words);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail(system_error("socketpair"));
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);
  return spawn(std::move(command), theirs.get(), streams).transform([&](pid_t pid) {
    return std::make_unique<Kubectl>(pid, std::move(ours));
  });
}

Kubectl::Kubectl(pid_t pid, FileDescriptor channel) : pid_(pid), channel_(std::move(channel)) {
  while_running_.emplace([pid] { kill(pid, SIGKILL); });
}

Kubectl::~Kubectl() {
  if (!while_running_) return;
  kill(pid_, SIGKILL);
  wait();
}

int Kubectl::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  while_running_.reset();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

Result<std::string> kubectl_output(const Arguments& given, const Words& words,
                                   const std::optional<std::string>& input) {
  const auto kubectl =
      Kubectl::start(given, words, input ? std::vector{STDIN_FILENO, STDOUT_FILENO} : std::vector{STDOUT_FILENO});
  RETURN_IF_ERROR(kubectl);
  const FileDescriptor& channel = (*kubectl)->channel();
  std::ignore = channel.write_all(input.value_or(""));  // if it has stopped reading, its status says so
  shutdown(channel.get(), SHUT_WR);
  auto output = channel.read_all();
  if ((*kubectl)->wait() != 0) return fail(Code::Invalid, "");
  return output;
}

std::map<int, int> forwarded_ports(const std::string& output) {
  std::map<int, int> ports;
  for (const std::string& line : split(output.substr(0, output.rfind('\n') + 1), '\n')) {
    const Words words = split(line, ' ');
    if (!line.starts_with("Forwarding from ") || words.size() != 5) continue;
    const auto local = parse_integer(words[2].substr(words[2].rfind(':') + 1));
    const auto remote = parse_integer(words[4]);
    if (local && remote) ports[static_cast<int>(*remote)] = static_cast<int>(*local);
  }
  return ports;
}

bool Tunnel::listen(Duration timeout) {
  pollfd channel{kubectl_->channel().get(), POLLIN};
  std::array<char, 4096> buffer{};
  for (; poll(&channel, 1, static_cast<int>(timeout.count())) == 1; timeout = 0s) {
    const ssize_t count = read(channel.fd, buffer.data(), buffer.size());
    if (count <= 0) return false;
    said_.append(buffer.data(), count);
  }
  return true;
}

Result<int> Tunnel::open(int port, Duration timeout) {
  if (kubectl_ && !listen(0s)) kubectl_.reset();
  said_.clear();
  if (kubectl_) return ports_.at(port);

  auto started = Kubectl::start(given_,
                                {"port-forward", "--namespace=" + ns_, "--address=127.0.0.1", "pod/" + pod_,
                                 ":" + std::to_string(api::kClientPort), ":" + std::to_string(api::kLauncherPort)},
                                {STDOUT_FILENO, STDERR_FILENO});
  RETURN_IF_ERROR(started);
  kubectl_ = std::move(*started);
  for (const Time deadline = wall_time() + timeout; wall_time() < deadline && listen(100ms);) {
    ports_ = forwarded_ports(said_);
    if (ports_.size() == 2) return ports_.at(port);
  }
  kubectl_.reset();
  std::string why(trim(said_));
  why = why.empty() ? "no answer in time" : why.substr(why.rfind('\n') + 1);
  if (const std::size_t refusal = why.find("forbidden: "); refusal != std::string::npos)
    return fail(Code::Forbidden, why.substr(why.find(' ', refusal) + 1));
  return fail(Code::Unavailable, "kubectl port-forward: " + why);
}

}  // namespace etcdop::plugin
