#include "kube/credentials.h"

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

// Reads until the plugin has ended, since a helper that it leaves behind may keep the pipe open.
Result<std::string> collect(Process& plugin) {
  std::string output;
  for (const auto deadline = Clock::now() + kPluginTimeout;
       Clock::now() < deadline && output.size() < kLongestOutput;) {
    const std::optional<int> code = plugin.reap();
    for (std::string more; output.size() < kLongestOutput && !(more = plugin.read(0s).value_or("")).empty();)
      output += more;
    if (code == 0) return output;
    if (code) return fail(Code::Unauthenticated, std::format("exit status {}", *code));
    std::this_thread::sleep_for(10ms);
  }
  return fail(Code::Unauthenticated, "it did not finish");
}

Result<Credentials> run_plugin(const Config& config) {
  std::vector command{config.exec->command};
  command.append_range(config.exec->arguments);
  auto plugin = Process::start(command, {{STDOUT_FILENO}, plugin_environment(config), /*without_input=*/true});
  if (!plugin)
    return fail(Code::Internal, std::string(trim(plugin.error().message + ". " + config.exec->install_hint)));
  const auto output = TRY(collect(*plugin));
  const Json answer = parse_json(output).value_or(Json());
  Credentials credentials{
      .token = string_at(answer, {"status", "token"}),
      .certificate = string_at(answer, {"status", "clientCertificateData"}),
      .key = string_at(answer, {"status", "clientKeyData"}),
      .expires = parse_time(string_at(answer, {"status", "expirationTimestamp"})).value_or(Time::max())};
  if (credentials.token.empty() && (credentials.certificate.empty() || credentials.key.empty()))
    return fail(Code::Unauthenticated, "it printed no ExecCredential with a token, or a certificate and key");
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
