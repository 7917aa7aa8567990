// `spec.etcd` and `spec.metrics`, as variables of etcd's environment.

#include <algorithm>
#include <format>

#include "api/cluster.h"
#include "api/names.h"
#include "api/releases.h"
#include "base/json.h"

namespace etcdop::api {
namespace {

void read_metrics(Reader metrics, std::vector<Variable>& variables) {
  const auto enabled = metrics.boolean("enabled");
  const auto port = metrics.integer("port", 1024, 65535);
  if (port >= kClientPort && port <= kLauncherPort + 1 && port != kMetricsPort)
    metrics.refuse("port", "is in use by etcd or its launcher; choose another");
  if (!enabled && !port) return;
  // etcd takes an empty variable for none.
  const std::string url = enabled == false ? "" : metrics_url(static_cast<int>(port.value_or(kMetricsPort)));
  variables.push_back({kMetricsVariable, url, "spec.metrics"});
}

std::string objection_to_flag(const Variable& flag, const std::optional<Version>& version,
                              const std::vector<Variable>& earlier) {
  if (const auto twin = std::ranges::find(earlier, flag.name, &Variable::name); twin != earlier.end())
    return "is set in " + twin->field + " already; keep one";
  if (std::string objection = objection_to_variable(flag.name); !objection.empty()) return objection;
  if (version) return why_ignored(*version, flag.name);
  const auto reads_it = [&](const Release& release) { return why_ignored(release.newest(), flag.name).empty(); };
  return std::ranges::any_of(releases(), reads_it) ? "" : "is no flag of etcd";
}

}  // namespace

std::string metrics_url(int port) { return "http://0.0.0.0:" + std::to_string(port); }

std::vector<Variable> read_etcd_settings(Reader& spec, const std::optional<Version>& version) {
  std::vector<Variable> variables;
  read_metrics(spec.object("metrics"), variables);
  Reader etcd = spec.object("etcd");
  if (const auto quota = etcd.quantity("quota")) {
    if (*quota < (1 << 20)) etcd.refuse("quota", "must be at least 1Mi; write it with a unit, such as 4Gi");
    variables.push_back({kQuotaVariable, std::to_string(*quota), "spec.etcd.quota"});
  }
  for (const std::string& argument : etcd.strings("extraArgs")) {
    const std::string flag = argument.substr(0, argument.find('='));
    if (!flag.starts_with("--") || flag.contains(' ')) {
      etcd.refuse("extraArgs", "\"" + flag + "\" must have the form --name=value");
      continue;
    }
    Variable variable{variable_for(flag.substr(2)), flag == argument ? "true" : argument.substr(flag.size() + 1),
                      "spec.etcd.extraArgs"};
    if (const std::string objection = objection_to_flag(variable, version, variables); !objection.empty())
      etcd.refuse("extraArgs", std::format("{}: {}", flag, objection));
    variables.push_back(std::move(variable));
  }
  return variables;
}

}  // namespace etcdop::api
