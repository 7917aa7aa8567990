#include "controller/user/reconcile.h"

#include <ranges>

#include "base/json.h"
#include "base/log.h"
#include "controller/user/login_secret.h"

namespace etcdop::controller::user {
namespace {

using api::ConditionType;
using api::Reason;
using plan::user::User;

class Reconcile {
 public:
  Reconcile(const Context& context, const Key& cluster, const ClusterInfo& info, Memory& memory)
      : context_(context), ns_(cluster.ns), info_(info), memory_(memory), observed_{info.cluster} {}

  // Never from a cache, since a user that is not listed is removed.
  Result<> list_users() {
    RETURN_IF_ERROR(context_.kube.list(kUsers, ns_, {}, [&](const Json& object) {
      if (read_user(object).cluster() == observed_.cluster.name) objects_.push_back(object);
    }));
    std::ranges::stable_sort(objects_, {},
                             [](const Json& one) { return string_at(one, {"metadata", "creationTimestamp"}); });
    observed_.users = objects_ | std::views::transform(read_user) | std::ranges::to<std::vector>();
    return {};
  }

  Outcome run(StatusWriter& writer) {
    if (const auto seen = observed_.cluster.obstacle ? Result<>() : observe(); !seen) {
      observed_.accounts.clear();
      observed_.cluster.obstacle = {ConditionType::Ready, false, Reason::NotChecked, seen.error().message, true};
    }
    plan::user::Plan plan = plan::user::make_plan(observed_);
    std::vector<std::string> done;
    for (const plan::user::Steps& steps : plan.steps) {
      const Result<> taken = take(steps);
      if (taken) {
        log::info(steps.reason, {{"cluster", ns_ + "/" + observed_.cluster.name}});
        done.push_back(steps.reason);
        continue;
      }
      const std::string message = taken.error().during(steps.reason).message;
      log::warning(message, {{"cluster", ns_ + "/" + observed_.cluster.name}});
      const Code code = taken.error().code;
      if (!steps.user.empty() && code != Code::Conflict && code != Code::Unavailable)
        api::set_condition(plan.statuses.at(steps.user).conditions,
                           {ConditionType::Ready, false, Reason::Refused, message});
    }
    // The same steps twice over mean that something is undoing them.
    const bool goes_on = std::exchange(memory_.last_done, done) != done && !done.empty();
    // Ready is not made False for the moment that a renewal takes.
    if (goes_on) return Outcome::Changed;
    for (const auto& [object, user] : std::views::zip(objects_, observed_.users))
      publish(writer, object, user, plan.statuses.at(user.name));
    return plan.steps.empty() && !observed_.cluster.obstacle ? Outcome::Settled : Outcome::Unfinished;
  }

 private:
  // A pod's address may have gone to another cluster by now.
  Result<> connect() {
    Error error{Code::Unavailable, "no member is healthy"};
    for (const etcd::Target& member : info_.members) {
      root_ = context_.pool.client(member);
      const auto status = root_->status();
      if (status && status->cluster_id == info_.cluster_id) return {};
      error = status.error_or(error);
    }
    return fail(error);
  }

  Result<> observe() {
    RETURN_IF_ERROR(connect());
    std::set<std::string> usernames;
    for (const User& user : observed_.users | std::views::take(plan::user::kMostUsers))
      if (user.findings.errors.empty()) usernames.insert(user.spec.username);
    observed_.accounts = TRY(memory_.accounts.read(*root_, info_.cluster_id, usernames));

    for (auto [object, user] : std::views::zip(objects_, observed_.users) | std::views::take(plan::user::kMostUsers)) {
      if (!user.findings.errors.empty()) continue;
      auto secret = TRY(LoginSecret::read(context_.kube, ns_, string_at(object, {"metadata", "uid"}), info_, user));
      if (user.credentials == plan::user::Credentials::Current && observed_.accounts.at(user.spec.username).has_user)
        user.password_works = TRY(memory_.accounts.accepts(*root_, {user.spec.username, secret.password()}));
      secrets_.emplace(user.name, std::move(secret));
    }
    return {};
  }

  Result<> take(const plan::user::Steps& steps) {
    const LoginSecret* secret = steps.user.empty() ? nullptr : &secrets_.at(steps.user);
    for (const plan::user::Action& action : steps.actions) {
      if (!context_.may_act()) return fail(Code::Unavailable, "this replica no longer leads");
      if (std::holds_alternative<plan::user::WriteSecret>(action) && secret != nullptr)
        return secret->write(context_.kube, ns_, info_);
      memory_.accounts = {};
      RETURN_IF_ERROR(perform(*root_, {steps.username, secret != nullptr ? secret->password() : ""}, action));
    }
    return {};
  }

  void publish(StatusWriter& writer, const Json& object, const User& user, const api::UserStatus& status) const {
    if (!context_.may_act()) return;
    const std::string uid = string_at(object, {"metadata", "uid"});
    Json stored = at(object, {"status"});
    const auto written = writer.write({{ns_, user.name}, uid, integer_at(object, {"metadata", "generation"})}, stored,
                                      api::to_json(status, stored, wall_time()));
    if (!written)
      return log::warning("cannot write a status",
                          {{"object", ns_ + "/" + user.name}, {"error", written.error().message}});

    constexpr std::array kOrdinary{Reason::Waiting, Reason::Paused, Reason::Reconciling, Reason::NotChecked};
    for (const api::Condition& condition : status.conditions) {
      // Ready repeats why the spec is not valid.
      if (condition.message.empty() || (condition.type == ConditionType::Valid && !condition.holds) ||
          std::ranges::contains(kOrdinary, condition.reason) ||
          std::ranges::contains(user.status.conditions, condition))
        continue;
      const char* reason_of_caveat = condition.type == ConditionType::Valid ? "UnknownField" : "Limited";
      context_.events.warning({api::kApiVersion, api::kUserKind, ns_, user.name, uid},
                              condition.holds ? reason_of_caveat : name_of(condition.reason), condition.message);
    }
  }

  const Context& context_;
  const std::string& ns_;
  const ClusterInfo& info_;
  Memory& memory_;
  plan::user::Observed observed_;
  std::vector<Json> objects_;  // in the order of `observed_.users`
  std::map<std::string, LoginSecret> secrets_;
  std::optional<etcd::Client> root_;
};

}  // namespace

User read_user(const Json& object) {
  User user{.name = string_at(object, {"metadata", "name"}), .status = api::read_user_status(at(object, {"status"}))};
  user.spec = api::read_user_spec(user.name, api::spec_of(object, user.findings), user.findings);
  return user;
}

Outcome reconcile(const Context& context, StatusWriter& writer, const Key& cluster, const ClusterInfo& info,
                  Memory& memory) {
  Reconcile run(context, cluster, info, memory);
  const Result<> listed = run.list_users();
  // Without the kind, or the right to see it, no user is ours to remove.
  if (failed_with(listed, Code::NotFound) || failed_with(listed, Code::Forbidden)) return Outcome::Settled;
  return listed ? run.run(writer) : Outcome::Unfinished;
}

}  // namespace etcdop::controller::user
