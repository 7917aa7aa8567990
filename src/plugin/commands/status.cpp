#include <thread>

#include "plan/headline.h"
#include "plugin/commands/commands.h"
#include "plugin/report.h"

namespace etcdop::plugin {
namespace {

constexpr Duration kWatchInterval = 2s;
constexpr char kClearScreen[] = "\x1b[H\x1b[2J";
constexpr std::size_t kMostBackups = 3;

bool is_healthy(const Json& member) {
  const std::string role = string_at(member, {"role"});
  return role == "leader" || role == "follower" || role == "ready";
}

std::string headline(const Json& report) {
  const Json& members = report["members"];
  const auto healthy = std::ranges::count_if(members, is_healthy);
  const Reason reason = condition_of({{"status", report}}, Type::Available).reason;
  const bool by_design = reason == Reason::Hibernated || reason == Reason::Creating;
  std::string state = by_design ? paint(Tone::Faint, name_of(reason)) : paint(Tone::Bad, "Unavailable");
  if (bool_at(report, {"available"}))
    state = healthy == std::ssize(members) ? paint(Tone::Good, "Healthy") : paint(Tone::Warning, "Degraded");
  if (report.contains("standby") && bool_at(report, {"available"})) state += " standby";
  // The members may all serve while something else is wrong.
  const auto worst = api::enum_named<Reason>(string_at(report, {"state"}));
  std::string cause;
  if (worst && plan::needs_attention(*worst)) {
    state = paint(bool_at(report, {"available"}) ? Tone::Warning : Tone::Bad, name_of(*worst));
    cause = paint(Tone::Plain, plan::with_next_step(string_at(report, {"message"}), string_at(report, {"nextStep"}))) +
            "\n";
  }
  return string_at(report, {"kind"}) + " " +
         paint(Tone::Strong, string_at(report, {"namespace"}) + "/" + string_at(report, {"name"})) + ": " + state +
         ", " + std::to_string(healthy) + " of " + counted(std::ssize(members), "member") + " serving\n" + cause;
}

std::string size_against_quota(const Json& member) {
  const std::int64_t quota = integer_at(member, {"quota"});
  const std::int64_t size = integer_at(member, {"dbSize"});
  if (size == 0 || quota <= 0) return size == 0 ? "" : size_text(size);
  const std::int64_t percent = size * 100 / quota;
  return paint(percent >= 95   ? Tone::Bad
               : percent >= 80 ? Tone::Warning
                               : Tone::Plain,
               size_text(size) + " (" + std::to_string(percent) + "% of " + size_text(quota) + ")");
}

std::string members_table(const Json& report) {
  Rows rows;
  for (const Json& member : report["members"]) {
    const std::string role = string_at(member, {"role"});
    const Tone tone = role == "leader"     ? Tone::Good
                      : is_healthy(member) ? Tone::Plain
                      : role == "down"     ? Tone::Bad
                                           : Tone::Warning;
    const std::int64_t in_use = integer_at(member, {"dbSizeInUse"});
    rows.push_back({string_at(member, {"name"}), paint(tone, role), string_at(member, {"node"}),
                    string_at(member, {"version"}), member.contains("lag") ? to_text(member["lag"]) : "",
                    size_against_quota(member), in_use == 0 ? "" : size_text(in_use)});
  }
  return rows.empty()
             ? ""
             : "\n" + table_with_headings({"MEMBER", "ROLE", "NODE", "VERSION", "LAG", "SIZE", "IN USE"}, rows);
}

Rows certificate_rows(const Json& report, Time now) {
  Rows rows;
  for (const Json& certificate : at(report, {"certificates"})) {
    const Time expiry = parse_time(string_at(certificate, {"expires"})).value_or(Time{});
    const std::string state =
        certificate.contains("problem")
            ? paint(Tone::Bad, certificate["problem"])
            : paint(expiry - now < 14 * 24h ? Tone::Warning : Tone::Plain, "expires " + relative_time(expiry, now));
    rows.push_back({certificate["role"], certificate["secret"], state});
  }
  return rows;
}

Rows backup_rows(const Json& report, Time now) {
  if (!report.contains("backups")) return {};
  Rows rows;
  for (const Json& backup : report["backups"]) {
    if (rows.size() >= kMostBackups && !backup.contains("problem")) continue;
    const std::string age =
        bool_at(backup, {"changeLog", "current"}) ? "up to date" : time_text(backup, "restorableTo", now);
    rows.push_back({backup["name"], backup["schedule"], age.empty() ? paint(Tone::Warning, "nothing yet") : age,
                    paint(Tone::Bad, string_at(backup, {"problem"}))});
  }
  if (rows.empty()) return {{paint(Tone::Warning, "none")}};
  if (const auto more = report["backups"].size() - rows.size(); more > 0)
    rows.push_back({paint(Tone::Faint, "and " + std::to_string(more) + " older")});
  return rows;
}

// Only what departs from a cluster at rest.
Rows news_rows(const Json& report, Time now) {
  constexpr std::array kDoings{Type::Progressing, Type::Scaling, Type::Upgrading, Type::Recovering, Type::RotatingCA};
  constexpr std::array kTroubles{Type::Degraded, Type::EditsHeld, Type::Adopted, Type::CertificatesExpiring};
  Rows rows;
  for (const Json& member : report["members"])
    if (member.contains("problem")) rows.push_back({paint(Tone::Bad, member["name"]), member["problem"]});
  const bool members_told = !rows.empty();
  for (const auto& [type, holds, reason, message, unknown] : api::conditions_in(report)) {
    const bool is_doing = std::ranges::contains(kDoings, type);
    const bool usual = !is_doing && !std::ranges::contains(kTroubles, type);
    const bool stands_still = reason == Reason::Paused || reason == Reason::Blocked;
    if (holds == usual && !stands_still) continue;
    if (type == Type::Spread && unknown) continue;  // `doctor` reads the zones with the user's rights
    if (members_told && (reason == Reason::MemberDown || reason == Reason::QuorumLost)) continue;
    rows.push_back({is_doing && !stands_still ? name_of(type) : paint(Tone::Warning, name_of(reason)),
                    message.empty() ? name_of(reason) : message});
  }
  if (report.contains("incident")) {
    rows.push_back(
        {paint(Tone::Bad, "Incident"), "recovery needs consent; see what it would lose with: kubectl etcd recover " +
                                           string_at(report, {"name"}) + " -n " + string_at(report, {"namespace"})});
  }
  if (bool_at(report, {"operatorIsBehind"}))
    rows.push_back({paint(Tone::Warning, "Unseen"), "the operator has not yet seen the latest spec"});
  for (const Json& why : at(report, {"unreached"})) rows.push_back({paint(Tone::Warning, "Unreached"), why});
  if (const Json& standby = at(report, {"standby"}); !standby.is_null()) {
    rows.push_back(
        {"Standby", "of " + string_at(standby, {"source"}) +
                        (standby.contains("lagSeconds") ? ", " + to_text(standby["lagSeconds"]) + "s behind" : "")});
  } else if (const Json& recovery = at(report, {"lastRecovery"}); !recovery.is_null()) {
    rows.push_back({"Recovered", time_text(recovery, "time", now) + ", from " + string_at(recovery, {"source"})});
  }
  return rows;
}

// An error is shown and outlived, since watching matters most while things are broken.
Result<> watch(const Session& session, Probe& probe) {
  const bool redraws = output_is_terminal() && !session.arguments.wants_json();
  Result<Look> look;
  for (std::string last;; std::this_thread::sleep_for(kWatchInterval)) {
    const auto cluster = session.any_cluster();
    if (!cluster && (last.empty() || cluster.error().code != Code::Unavailable)) return fail(cluster.error());
    if (!cluster) {
      note("error: " + cluster.error().message);
      continue;
    }
    const Json report = gather_report(session, *cluster, probe, look);
    const std::string before = redraws ? kClearScreen : last.empty() ? "" : "\n";
    if (std::exchange(last, to_text(report)) == last && !redraws) continue;
    RETURN_IF_ERROR(print(session.arguments, report, before + report_text(report, wall_time())));
  }
}

Result<> status(const Session& session) {
  Probe probe(session);
  if (session.arguments.has("watch")) return watch(session, probe);
  const auto cluster = TRY(session.any_cluster());
  Result<Look> look;
  const Json report = gather_report(session, cluster, probe, look);
  return print(session.arguments, report, report_text(report, wall_time()));
}

}  // namespace

std::string report_text(const Json& report, Time now) {
  const bool second_hand = report["source"] == "status" && !report["members"].empty();
  return headline(report) + (second_hand ? paint(Tone::Faint, "As the operator last saw it.") + "\n" : "") +
         members_table(report) + section("Of note", news_rows(report, now)) +
         section("Certificates", certificate_rows(report, now)) + section("Backups", backup_rows(report, now));
}

Command status_command() {
  return {.name = "status",
          .summary = "Show a cluster's members, size, certificates and backups",
          .description =
              "It asks each member, so it is true with the operator down. LAG is how many raft entries a member has "
              "yet to apply. For an ExternalEtcd, or without the right to forward ports, it shows what the operator "
              "last saw.",
          .operands = {kClusterOperand},
          .flags = {{"watch", "", "Keep looking, until Ctrl-C", Offer::Nothing, 'w'}, kOutputFlag},
          .examples = {"status example", "status example --watch", "status externaletcd/control-plane -o json"},
          .run = status};
}

}  // namespace etcdop::plugin
