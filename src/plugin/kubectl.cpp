#include "plugin/kubectl.h"

#include "base/text.h"

namespace etcdop::plugin {

Result<std::unique_ptr<Kubectl>> Kubectl::start(const Arguments& given, const Words& words, std::vector<int> streams) {
  Words command{"kubectl"};
  for (const Flag& flag : kubectl_flags()) {
    if (flag.name == "request-timeout") continue;  // it would cut a stream short
    for (const std::string& value : given.values(flag.name)) command.push_back("--" + flag.name + "=" + value);
  }
  command.append_range(words);
  return std::make_unique<Kubectl>(TRY(Process::start(std::move(command), {std::move(streams)})));
}

Result<std::string> kubectl_output(const Arguments& given, const Words& words,
                                   const std::optional<std::string>& input) {
  const auto kubectl =
      TRY(Kubectl::start(given, words, input ? std::vector{STDIN_FILENO, STDOUT_FILENO} : std::vector{STDOUT_FILENO}));
  std::ignore = kubectl->channel().write_all(input.value_or(""));  // if it has stopped reading, its status says so
  kubectl->close_input();
  auto output = kubectl->channel().read_all();
  if (kubectl->wait() != 0) return fail(Code::Invalid, "");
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
  auto more = kubectl_->read(timeout);
  for (; more && !more->empty(); more = kubectl_->read(0s)) said_ += *more;
  return more.has_value();
}

Result<int> Tunnel::open(int port, Duration timeout) {
  if (kubectl_ && !listen(0s)) kubectl_.reset();
  said_.clear();
  if (kubectl_) return ports_.at(port);

  Words words{"port-forward", "--namespace=" + ns_, "--address=127.0.0.1", "pod/" + pod_};
  for (const int remote : remote_ports_) words.push_back(":" + std::to_string(remote));
  kubectl_ = TRY(Kubectl::start(given_, words, {STDOUT_FILENO, STDERR_FILENO}));
  for (const Time deadline = wall_time() + timeout; wall_time() < deadline && listen(100ms);) {
    ports_ = forwarded_ports(said_);
    if (ports_.size() == remote_ports_.size()) return ports_.at(port);
  }
  kubectl_.reset();
  std::string why(trim(said_));
  why = why.empty() ? "no answer in time" : why.substr(why.rfind('\n') + 1);
  if (const std::size_t refusal = why.find("forbidden: "); refusal != std::string::npos)
    return fail(Code::Forbidden, why.substr(why.find(' ', refusal) + 1));
  return fail(Code::Unavailable, "kubectl port-forward: " + why);
}

}  // namespace etcdop::plugin
