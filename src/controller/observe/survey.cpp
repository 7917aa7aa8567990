#include "controller/observe/survey.h"

#include <algorithm>
#include <ranges>

#include "api/backup.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "controller/observe/addresses.h"
#include "controller/observe/credentials.h"
#include "controller/observe/reach.h"

namespace etcdop::controller::external {
namespace {

using plan::external::Survey;

constexpr Duration kTimeout = 2s;
// Whatever answers at an endpoint may list any number, and each costs a thread or a call.
constexpr std::size_t kMostMembers = 32;
constexpr std::size_t kMostUrls = 4;

struct Answer {
  etcd::Target target;
  Result<etcd::Status> status;
  Result<etcd::Health> health = fail(Code::NotReady, "it is not in touch with a quorum");
  bool serves_others = false;  // it is in touch with a quorum, and refuses our login

  [[nodiscard]] bool is_from(std::uint64_t cluster, etcd::MemberId member) const {
    return status && status->cluster_id == cluster && status->member_id == member;
  }
};

Answer ask(const etcd::Pool& pool, const etcd::Target& target) {
  const etcd::Client client = pool.client(target, kTimeout);
  Answer answer{target, client.status()};
  // Current releases give no status without a login, but their refusal of a read still comes through the quorum.
  if (failed_with(answer.status, Code::Unauthenticated)) answer.serves_others = client.health().has_value();
  if (!answer.status || answer.status->leader == 0 || answer.status->is_learner) return answer;
  if (auto health = client.health(); health || health.error().code == Code::Corrupt)
    answer.health = health.value_or(etcd::Health{});
  return answer;
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host.starts_with("127.") || host == "::1" || host == "0.0.0.0" || host == "::";
}

etcd::Target target_at(const api::Endpoint& endpoint, const ClientConfig& client_config) {
  etcd::Target target{endpoint.host, endpoint.port, endpoint.tls ? client_config.tls : std::nullopt,
                      client_config.login};
  if (endpoint.host.find_first_of(".:") == std::string::npos && !is_loopback(endpoint.host))
    target.address += client_config.domain;
  return target;
}

// Not at a URL that others advertise too, nor one that means another machine here, nor with less care than `first`.
std::vector<etcd::Target> advertised(const etcd::Member& member, const etcd::Membership& membership,
                                     const ClientConfig& client_config, const etcd::Target& first) {
  std::vector<etcd::Target> targets;
  for (const std::string& url : member.client_urls | std::views::take(kMostUrls)) {
    const auto has_it = [&](const etcd::Member& other) { return std::ranges::contains(other.client_urls, url); };
    const auto endpoint = api::parse_endpoint(url, false);
    if (!endpoint || std::ranges::count_if(membership.members, has_it) > 1 || endpoint->tls != first.tls.has_value() ||
        (is_loopback(endpoint->host) && !is_loopback(first.address))) {
      continue;
    }
    if (const auto target =
            client_config.admit(target_at(*endpoint, {.tls = client_config.tls, .login = client_config.login})))
      targets.push_back(*target);
  }
  return targets;
}

Answer find_member(const etcd::Pool& pool, const std::vector<etcd::Target>& targets, const std::vector<Answer>& known,
                   std::uint64_t cluster, etcd::MemberId id) {
  std::optional<Error> error;
  for (const etcd::Target& target : targets) {
    const auto asked = std::ranges::find(known, target, &Answer::target);
    Answer answer = asked != known.end() ? *asked : ask(pool, target);
    if (answer.is_from(cluster, id)) return answer;
    if (!error) error = answer.status.error_or(Error{Code::Conflict, "another member answers at its address"});
  }
  const auto endpoint = std::ranges::find_if(known, [&](const Answer& answer) { return answer.is_from(cluster, id); });
  if (endpoint != known.end()) return *endpoint;
  return {.status = fail(error.value_or(Error{Code::NotFound, "no endpoint answers for it, and it advertises none"}))};
}

// With auth on, a learner answers only to a token from a voter.
Answer find_learner(const etcd::Pool& pool, const std::vector<etcd::Target>& targets, const std::vector<Answer>& known,
                    const Answer& voter, etcd::MemberId id) {
  Answer answer = find_member(pool, targets, known, voter.status->cluster_id, id);
  if (!failed_with(answer.status, Code::Unsupported)) return answer;
  for (const etcd::Target& target : targets)
    (void)pool.client(target).log_in_through(pool.client(voter.target, kTimeout));
  return find_member(pool, targets, {}, voter.status->cluster_id, id);
}

plan::external::Member describe(const etcd::Member& listed, const Answer& answer) {
  plan::external::Member member{.id = listed.id,
                                .name = listed.name.empty() ? to_hex(listed.id) : listed.name,
                                .learner = listed.is_learner,
                                .version = answer.status ? answer.status->version : "",
                                .healthy = answer.health && !listed.is_learner};
  member.leader = member.healthy && answer.status->leader == listed.id;
  if (!member.healthy) member.problem = answer.status.error_or(answer.health.error_or(Error{})).message;
  for (const auto* urls : {&listed.client_urls, &listed.peer_urls}) {
    for (const std::string& url : *urls | std::views::take(kMostUrls)) {
      const auto endpoint = api::parse_endpoint(url, false);
      if (endpoint && !std::ranges::contains(member.hosts, endpoint->host)) member.hosts.push_back(endpoint->host);
    }
  }
  return member;
}

// Health needs no login, so a read that does has to show whether ours works.
std::string refused_login(const etcd::Target& target) {
  return target.login ? "etcd refuses root's password from spec.auth.rootSecret"
                      : "etcd's auth is on; name a Secret with root's password in spec.auth.rootSecret";
}

std::string login_problem(const etcd::Pool& pool, const Answer& answer) {
  if (!answer.health || !answer.health->auth_enabled) return "";
  const auto read = pool.client(answer.target, kTimeout).range({"health"}, {.serializable = true, .count_only = true});
  if (read || read.error().code == Code::Unavailable || read.error().code == Code::Corrupt) return "";
  return refused_login(answer.target);
}

Result<std::optional<Secret>> secret_if_named(const Context& context, const std::string& ns, const std::string& name) {
  if (name.empty()) return std::nullopt;
  return awaited(get_secret(context.kube, ns, name), "Secret " + name);
}

}  // namespace

Result<ClientConfig> make_client_config(std::vector<std::string> endpoints, const std::optional<Secret>& client_tls,
                                        const std::string& ca, const std::optional<Secret>& root) {
  ClientConfig client_config{.endpoints = std::move(endpoints)};
  if (client_tls) {
    const auto files = TRY(tls_files_in(*client_tls, plan::TlsRole::Operator, ca));
    RETURN_IF_ERROR(during("Secret " + client_tls->name, pki::check_key(files.pair)));
    client_config.tls = {files.ca, files.pair.certificate, files.pair.key};
  } else if (!ca.empty()) {
    client_config.tls = etcd::Tls{.ca = ca};
  }
  if (client_config.tls) RETURN_IF_ERROR(during("the CA bundle", pki::parse_certificates(client_config.tls->ca)));
  if (root) {
    client_config.login = {"root", root->password()};
    if (client_config.login->password.empty())
      return fail(Code::Invalid, "Secret " + root->name + " lacks the key password");
  }
  return client_config;
}

Result<ClientConfig> read_client_config(const Context& context, const std::string& ns, const api::ExternalSpec& spec) {
  const auto client_tls = TRY(secret_if_named(context, ns, spec.client_tls_secret));
  const auto ca = TRY(get_ca(context.kube, ns, spec.ca_config_map, spec.ca_key));
  const auto root = TRY(secret_if_named(context, ns, spec.root_secret));
  auto client_config = make_client_config(spec.endpoints, client_tls, ca, root);
  // A Service's short name means the one in the object's namespace, wherever the operator runs.
  if (!client_config || ns == context.own_namespace) return client_config;
  client_config->domain = "." + ns + ".svc";
  client_config->admit = [&context, ns](const etcd::Target& target) {
    return within_reach(context, ns, target).transform([](const auto& targets) { return targets.front(); });
  };
  return client_config;
}

std::vector<etcd::Target> ProbeResult::healthy() const {
  std::vector<etcd::Target> found;
  for (const plan::external::Member& member : survey.members)
    if (member.healthy) found.push_back(targets.at(member.id));
  return found;
}

ProbeResult survey(const etcd::Pool& pool, const ClientConfig& client_config) {
  const std::vector<Answer> answers = in_parallel(client_config.endpoints, [&](const std::string& url) {
    const auto target = client_config.admit(target_at(*api::parse_endpoint(url, false), client_config));
    return target ? ask(pool, *target) : Answer{.status = fail(target.error())};
  });
  ProbeResult probe_result;
  Survey& survey = probe_result.survey;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const auto& status = answers[index].status;
    survey.endpoints.push_back(
        {client_config.endpoints[index], status ? status->cluster_id : 0, status.error_or(Error{}).message});
  }
  if (const auto refusing = std::ranges::find_if(answers, &Answer::serves_others); refusing != answers.end()) {
    survey.serves_others = true;
    survey.login_problem = refused_login(refusing->target);
  }
  const auto best = std::ranges::max_element(answers, {}, [](const Answer& answer) {
    return std::pair(answer.health.has_value(), answer.status && !answer.status->is_learner);
  });
  if (best == answers.end() || !best->status || !survey.mix_up().empty()) return probe_result;
  auto membership = pool.client(best->target, kTimeout).members();
  if (membership && membership->members.size() > kMostMembers)
    membership = fail(Code::Unsupported, "it lists more than " + std::to_string(kMostMembers) + " members");
  if (!membership) {
    survey.endpoints[best - answers.begin()].problem = membership.error().message;
    return probe_result;
  }
  survey.cluster_id = best->status->cluster_id;
  survey.confirmed = best->health.has_value();
  if (survey.login_problem.empty()) survey.login_problem = login_problem(pool, *best);

  const std::vector<Answer> members = in_parallel(membership->members, [&](const etcd::Member& member) {
    const std::vector<etcd::Target> targets = advertised(member, *membership, client_config, best->target);
    return member.is_learner ? find_learner(pool, targets, answers, *best, member.id)
                             : find_member(pool, targets, answers, survey.cluster_id, member.id);
  });
  for (std::size_t index = 0; index < members.size(); ++index) {
    survey.members.push_back(describe(membership->members[index], members[index]));
    if (members[index].status) probe_result.targets[membership->members[index].id] = members[index].target;
  }
  std::ranges::sort(survey.members, {}, &plan::external::Member::name);
  return probe_result;
}

void resolve_hosts(Survey& survey) {
  for (plan::external::Member& member : survey.members) {
    for (const std::string& host : std::vector(member.hosts))
      if (!pki::is_ip_address(host)) member.hosts.append_range(addresses_of(host));
  }
}

Result<std::vector<etcd::Target>> healthy_members(const Context& context, const Key& key) {
  const std::string what = "ExternalEtcd " + key.name;
  const auto object = TRY(awaited(context.kube.get(kExternalEtcds, key.ns, key.name), what));
  api::Findings findings;
  const api::ExternalSpec spec = api::read_external_spec(key.name, at(object, {"spec"}), findings);
  if (!findings.errors.empty()) return fail(Code::NotReady, what + ": " + join(findings.errors, "; "));
  const auto client_config = TRY(during(what, read_client_config(context, key.ns, spec)));
  const ProbeResult probe_result = survey(context.pool, client_config);
  if (const std::string mix_up = probe_result.survey.mix_up(); !mix_up.empty())
    return fail(Code::NotReady, what + ": " + mix_up);
  std::vector<etcd::Target> members = probe_result.healthy();
  if (members.empty() && probe_result.survey.serves_others)
    return fail(Code::NotReady, what + ": " + probe_result.survey.login_problem);
  if (members.empty())
    return fail(Code::NotReady, "waiting for " + what + " to serve; its status says why it does not");
  return members;
}

}  // namespace etcdop::controller::external
