#include "kube/credentials.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>
#include <thread>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "pki/encoding.h"

namespace etcdop::kube {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough for a login in a browser.
constexpr Duration kPluginTimeout = 2min;
constexpr std::size_t kLongestOutput = 1 << 20;

std::vector<std::string> plugin_environment(const Config& config) {
  const ExecPlugin& plugin = *config.exec;
  Json info = {{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", {{"interactive", false}}}};
  if (plugin.provide_cluster_info) {
    info["spec"]["cluster"] = {{"server", config.server},
                               {"certificate-authority-data", pki::base64_encode(config.ca)},
                               {"tls-server-name", config.tls_server_name},
                               {"insecure-skip-tls-verify", config.skip_tls_verify}};
  }
  auto added = plugin.environment;
  added["KUBERNETES_EXEC_INFO"] = to_text(info);
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    std::string variable = *each;
    if (!added.contains(variable.substr(0, variable.find('=')))) variables.push_back(std::move(variable));
  }
  for (const auto& [name, value] : added) variables.push_back(std::format("{}={}", name, value));
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& each) { return each.data(); });
  return pointers;
}

Result<pid_t> spawn(const Config& config, const FileDescriptor& output) {
  const ExecPlugin& plugin = *config.exec;
  std::vector<std::string> arguments = plugin.arguments;
  arguments.insert(arguments.begin(), plugin.command);
  std::vector<std::string> variables = plugin_environment(config);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, plugin.command.c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                   pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure == 0) return child;
  errno = failure;
  Error error = system_error("cannot be run");
  if (!plugin.install_hint.empty()) error.message += ". " + plugin.install_hint;
  return fail(error);
}

// Reads until the plugin has ended, since a helper that it leaves behind may keep the pipe open.
Result<std::string> collect(pid_t child, const FileDescriptor& input) {
  std::string output;
  std::array<char, 4096> buffer{};
  int status = 0;
  for (const auto deadline = Clock::now() + kPluginTimeout;
       Clock::now() < deadline && output.size() < kLongestOutput;) {
    const bool ended = waitpid(child, &status, WNOHANG) != 0;
    pollfd readable{.fd = input.get(), .events = POLLIN};
    while (output.size() < kLongestOutput && poll(&readable, 1, 0) > 0) {
      const ssize_t count = read(input.get(), buffer.data(), buffer.size());
      if (count <= 0) break;
      output.append(buffer.data(), count);
    }
    if (ended && status == 0) return output;
    if (ended && WIFEXITED(status))
      return fail(Code::Unauthenticated, std::format("exit status {}", WEXITSTATUS(status)));
    if (ended) return fail(Code::Unauthenticated, std::format("ended by signal {}", WTERMSIG(status)));
    std::this_thread::sleep_for(10ms);
  }
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  return fail(Code::Unauthenticated, "it did not finish");
}

Result<Credentials> run_plugin(const Config& config) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail(system_error("pipe"));
  const FileDescriptor input(ends[0]);
  const auto child = spawn(config, FileDescriptor(ends[1]));
  RETURN_IF_ERROR(child);
  const auto output = collect(*child, input);
  RETURN_IF_ERROR(output);

  const Json answer = parse_json(*output).value_or(Json());
  Credentials credentials{
      .token = string_at(answer, {"status", "token"}),
      .certificate = string_at(answer, {"status", "clientCertificateData"}),
      .key = string_at(answer, {"status", "clientKeyData"}),
      .expires = parse_time(string_at(answer, {"status", "expirationTimestamp"})).value_or(Time::max())};
  if (credentials.token.empty() && (credentials.certificate.empty() || credentials.key.empty())) {
    return fail(Code::Unauthenticated, "it printed no ExecCredential with a token, or a certificate and key");
  }
  return credentials;
}

}  // namespace

Result<Credentials> CredentialSource::current(Time now) {
  const std::scoped_lock lock(mutex_);
  Credentials configured{.token = config_.token, .certificate = config_.certificate, .key = config_.key};
  if (!config_.token_file.empty()) {
    // Reading a small file costs next to nothing beside a request. While it is being replaced, the last token serves.
    const auto token = read_file(config_.token_file);
    if (!cached_) cached_ = configured;
    if (token && !trim(*token).empty()) cached_->token = trim(*token);
    if (!cached_->token.empty()) return *cached_;
    return fail(Code::Unauthenticated, token ? config_.token_file.string() + " is empty" : token.error().message);
  }
  if (!config_.exec || !config_.token.empty() || !config_.certificate.empty()) return configured;
  if (!cached_ || now >= cached_->expires) {
    const auto fresh = run_plugin(config_);
    if (!fresh) {
      return fail(Code::Unauthenticated,
                  std::format("the exec plugin {}: {}", config_.exec->command, fresh.error().message));
    }
    cached_ = *fresh;
  }
  return *cached_;
}

void CredentialSource::reject(const Credentials& credentials) {
  const std::scoped_lock lock(mutex_);
  if (config_.token_file.empty() && cached_ == credentials) cached_.reset();
}

}  // namespace etcdop::kube
