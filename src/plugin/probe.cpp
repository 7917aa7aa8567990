#include "plugin/probe.h"

#include <random>
#include <thread>

#include "base/text.h"
#include "controller/observe/fresh_read.h"
#include "plan/legacy/members.h"
#include "plan/model/view.h"
#include "plugin/forecast.h"

namespace etcdop::plugin {
namespace {

// A tunnel to a lost node neither opens nor fails.
constexpr Duration kReadyTimeout = 20s;
constexpr Duration kUnreadyTimeout = 5s;
constexpr Duration kTunnelDelay = 3s;

Error refusal(const Look& look, const std::string& what, const std::string& why) {
  std::string text = "cannot " + what + ": " + why;
  for (const SeenMember& member : look.members)
    if (!member.healthy) text += "\n  " + member.name + ": " + member.problem;
  return {Code::NotReady, text};
}

}  // namespace

Result<SeenMember> Look::member(const std::string& name) const {
  Words names;
  for (const SeenMember& member : members) {
    if (member.name == name) return member;
    names.push_back(member.name);
  }
  return fail(Code::NotFound, observed.name + " has no member " + name + "; it has: " + join(names, ", "));
}

Result<> Look::require_quorum(const std::string& what) const {
  return quorum ? Result<>() : fail(refusal(*this, what, why_not));
}

Result<> Look::require_all_healthy(const std::string& what) const {
  RETURN_IF_ERROR(require_quorum(what));
  if (std::ranges::all_of(members, &SeenMember::healthy)) return {};
  return fail(refusal(*this, what, "not every member of " + observed.name + " is healthy"));
}

Probe::Probe(const Session& session)
    : session_(session), access_([this](const plan::Pod& pod, int port) { return route(pod, port); }) {
  access_.expect_auth();
}

// Each pod is asked on a thread of its own, so the tunnels open side by side.
controller::Route Probe::route(const plan::Pod& pod, int port) {
  std::unique_lock lock(mutex_);
  Way& way = ways_
                 .try_emplace(pod.uid,
                              Tunnel(session_.arguments, session_.ns, pod.name, {api::kClientPort, api::kLauncherPort}))
                 .first->second;
  lock.unlock();
  const auto local =
      way.failure ? fail(*way.failure) : way.tunnel.open(port, pod.ready ? kReadyTimeout : kUnreadyTimeout);
  if (!local) way.failure = local.error();
  return {"127.0.0.1", local.value_or(0), kTunnelDelay};  // a call to port 0 fails at once
}

Result<> Probe::check_secrets(const plan::Observed& observed) const {
  Words needed{observed.spec.root_secret};
  for (const plan::Pod& pod : observed.pods) needed.push_back(pod.secrets.operator_secret);
  for (const std::string& name : needed) {
    if (name.empty() || !access_.secret(name).data.empty()) continue;
    const auto secret = controller::get_secret(session_.kube, session_.ns, name);
    if (failed_with(secret, Code::Forbidden)) return fail(secret.error());
  }
  return {};
}

Result<> Probe::check_tunnels(Look& look) const {
  bool any_open = false;
  for (const plan::Pod& pod : look.observed.pods) {
    const auto way = ways_.find(pod.uid);
    if (way == ways_.end()) continue;
    const auto& failure = way->second.failure;
    any_open |= !failure;
    if (failure && failure->code != Code::Unavailable) return fail(*failure);
    if (failure && pod.ready && !pod.terminating) look.unreached.push_back(pod.name + ": " + failure->message);
  }
  if (!any_open && !look.unreached.empty()) return fail(Code::Unavailable, look.unreached.front());
  return {};
}

void Probe::describe_members(const plan::Observed& observed, Look& look) {
  const plan::Settings settings;  // they have no bearing on who is healthy
  const plan::View view(observed, settings, wall_time());
  look.voters = view.voters;
  look.quorum = view.quorum;
  for (const api::MemberDetails& details : plan::make_plan(observed, settings, view.now).status.members)
    look.members.emplace_back(details);
  std::ranges::sort(look.members, {}, &SeenMember::name);
  // All at once, so that their indexes can be compared.
  std::vector<std::jthread> threads;
  for (SeenMember& member : look.members) {
    const plan::MemberView& seen = *view.member(member.name);
    member.healthy = seen.healthy;
    if (!seen.healthy) member.problem = seen.trouble();
    if (seen.pod == nullptr || !seen.pod->etcd) continue;
    member.id = seen.pod->etcd->member_id;
    member.target = access_.target_for(*seen.pod);
    threads.emplace_back([this, &member, &quota = ways_.at(seen.pod->uid).quota] {
      if (const auto status = client(member).status()) member.status = *status;
      if (!quota) quota = client(member).gauges().value_or(etcd::Gauges{}).quota;
      member.quota = quota.value_or(0);
    });
  }
}

void Probe::ask(plan::Observed& observed) { controller::ask_members(pool_, access_, observed); }

Result<Look> Probe::look(const Json& cluster) {
  auto read = TRY(controller::read_around(session_.kube, cluster));
  Look look{.observed = std::move(read.observed), .why_not = why_not_serving(cluster)};
  plan::Observed& observed = look.observed;
  observed.entropy = std::random_device()();
  std::erase_if(ways_, [&](const auto& way) {
    return way.second.failure || !std::ranges::contains(observed.pods, way.first, &plan::Pod::uid);
  });
  RETURN_IF_ERROR(access_.read_secrets(session_.kube, observed, wall_time()));
  RETURN_IF_ERROR(check_secrets(observed));
  ask(observed);
  // A cluster that is yet to be taken over is described as it would be then.
  plan::Observed described = observed;
  if (plan::any_unmarked(observed)) {
    forecast(observed, {}, wall_time(), [&](plan::Observed& adopted) {
      ask(adopted);
      described = adopted;
    });
  }
  RETURN_IF_ERROR(check_tunnels(look));
  describe_members(described, look);
  return look;
}

Result<Look> Probe::look() {
  return session_.cluster().and_then([&](const Json& cluster) { return look(cluster); });
}

}  // namespace etcdop::plugin
