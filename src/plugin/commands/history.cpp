// history and diff: what has happened to keys, by the backup's account.

#include <format>
#include <iostream>

#include "base/text.h"
#include "pki/encoding.h"
#include "plugin/commands/commands.h"
#include "plugin/query.h"
#include "plugin/report.h"

namespace etcdop::plugin {
namespace {

using protocol::KeyChange;

// The cluster itself may be gone.
Result<std::string> subject_of_query(const Session& session) {
  const std::string given = session.arguments.cluster();
  if (given.empty()) return session.any_cluster().transform([](const Json& cluster) { return name_of(cluster); });
  return given.substr(given.find('/') + 1);
}

Result<std::string> continuous_backup_of(const Session& session, const std::string& cluster) {
  if (session.arguments.has("backup")) return session.arguments.value("backup");
  for (const Json& backup : TRY(backups_report(session, cluster)))
    if (backup["schedule"] == "continuous") return string_at(backup, {"name"});
  return fail(Code::NotFound, cluster + " has no continuous backup; name one with --backup");
}

Result<Json> query_about(const Session& session, const std::string& cluster, const char* type) {
  const Arguments& arguments = session.arguments;
  if (arguments.has("key") && arguments.has("prefix")) return fail(Code::Invalid, "give either --key or --prefix");
  Json spec{{"queryType", type}, {"showValues", arguments.has("values")}};
  for (const char* flag : {"key", "prefix"})
    if (arguments.has(flag)) spec[flag] = TRY(read_key(arguments, flag));
  spec["backupSource"]["backup"]["name"] = TRY(continuous_backup_of(session, cluster));
  if (arguments.has("cluster-id")) spec["backupSource"]["clusterID"] = arguments.value("cluster-id");
  return spec;
}

// Prints each change as it comes. In JSON the rest of the object follows the list, so an answer that breaks off does
// not parse.
class ChangePrinter {
 public:
  ChangePrinter(const Arguments& arguments, std::string heading)
      : as_json_(arguments.wants_json()), heading_(std::move(heading)) {}

  Result<> add(const KeyChange& change, const std::string& line) {
    if (as_json_)
      std::cout << (count_ == 0 ? "{\"items\": [\n" : ",\n") << json_of(change).dump(-1, ' ', /*ensure_ascii=*/true);
    else
      std::cout << (count_ == 0 ? heading_ : "") << line << '\n';
    ++count_;
    ++by_kind_[change.kind];
    return std::cout ? Result<>() : fail(Code::Unavailable, "cannot write to standard output");
  }

  Result<> finish(Json rest, const protocol::AnswerSummary& summary, const std::string& words) const {
    rest["warnings"] = summary.warnings;
    if (as_json_) std::cout << (count_ == 0 ? "{\"items\": [" : "\n") << "], " << to_text(rest).substr(1) << '\n';
    if (!std::cout.flush()) return fail(Code::Unavailable, "cannot write to standard output");
    if (!as_json_) note(words);
    for (const std::string& warning : summary.warnings) note("warning: " + warning);
    return {};
  }

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t count(KeyChange::Kind kind) const {
    return by_kind_.contains(kind) ? by_kind_.at(kind) : 0;
  }

 private:
  static Json json_of(const KeyChange& change) {
    Json json{{"change", name_of(change.kind)}, {"revision", change.revision}};
    const auto set = [&](const std::string& field, const std::string& bytes) {
      const bool is_text = is_utf8(bytes);
      json[is_text ? field : field + "Base64"] = is_text ? bytes : pki::base64_encode(bytes);
    };
    set("key", change.key);
    if (change.time) json["time"] = format_exact_time(*change.time);
    if (change.lease != 0) json["lease"] = to_hex(change.lease);
    if (change.value) set("value", *change.value);
    if (change.earlier_value) set("earlierValue", *change.earlier_value);
    return json;
  }

  bool as_json_;
  std::string heading_;
  std::int64_t count_ = 0;
  std::map<KeyChange::Kind, std::int64_t> by_kind_;
};

Result<> history(const Session& session) {
  const Arguments& arguments = session.arguments;
  if (!arguments.has("key") && !arguments.has("prefix"))
    return fail(Code::Invalid, "give --key or --prefix; --prefix '' means every key");
  const std::string cluster = TRY(subject_of_query(session));
  Json spec = TRY(query_about(session, cluster, "History"));
  RETURN_IF_ERROR(set_point(arguments, "since", "from", spec));
  const auto row = [](const auto& revision, const std::string& time, std::string_view kind, const std::string& rest) {
    return std::format("{:<14}  {:<20}  {:<6}  {}", revision, time, kind, rest);
  };
  ChangePrinter printer(arguments,
                        row("REVISION", "TIME", "CHANGE", arguments.has("values") ? "KEY = VALUE\n" : "KEY\n"));
  const auto summary = TRY(ask_backup(session, cluster, spec, [&](const KeyChange& change) {
    return printer.add(change, row(change.revision, format_time(change.time.value_or(Time{})), name_of(change.kind),
                                   literal(change.key) + (change.value ? " = " + literal(*change.value) : "")));
  }));
  Json covered = Json::array();
  Words stretches;
  for (const auto& [cluster_id, from, from_revision, to, to_revision] : summary.covered) {
    covered.push_back({{"clusterID", to_hex(cluster_id)},
                       {"from", format_exact_time(from)},
                       {"fromRevision", from_revision},
                       {"to", format_exact_time(to)},
                       {"toRevision", to_revision}});
    stretches.push_back(
        std::format("{} to {} ({} to {})", from_revision, to_revision, format_time(from), format_time(to)));
  }
  std::string words = counted(printer.count(), "change") + " in revisions " + join(stretches, ", and ") + ".";
  if (stretches.empty()) words = "The change log has no revision in that time.";
  if (stretches.size() > 1) words += " What happened between those, such as a restore, is not in the change log.";
  return printer.finish({{"covered", covered}}, summary, words);
}

Result<> diff(const Session& session) {
  using enum KeyChange::Kind;
  const Arguments& arguments = session.arguments;
  if (!arguments.has("from")) return fail(Code::Invalid, "--from is missing: a revision, a time, or how long ago");
  const std::string cluster = TRY(subject_of_query(session));
  Json spec = TRY(query_about(session, cluster, "Diff"));
  RETURN_IF_ERROR(set_point(arguments, "from", "from", spec));
  RETURN_IF_ERROR(set_point(arguments, "to", "to", spec));
  ChangePrinter printer(arguments, "");
  const auto summary = TRY(ask_backup(session, cluster, spec, [&](const KeyChange& change) {
    Words values;
    for (const auto& value : {change.earlier_value, change.value})
      if (value) values.push_back(literal(*value));
    return printer.add(change, std::format("{:<7}  {}{}{}", name_of(change.kind), literal(change.key),
                                           values.empty() ? "" : " = ", join(values, " -> ")));
  }));
  return printer.finish(
      {{"fromRevision", summary.from_revision}, {"toRevision", summary.to_revision}}, summary,
      std::format("From revision {} to {}: {} added, {} changed, {} removed.", summary.from_revision,
                  summary.to_revision, printer.count(Added), printer.count(Changed), printer.count(Removed)));
}

std::vector<Flag> with_query_flags(std::vector<Flag> flags) {
  flags.insert(flags.end(),
               {{"key", "KEY", "Only this key"},
                {"prefix", "PREFIX", "Only the keys that start with this"},
                {"values", "", "Show the values too"},
                {"backup", "BACKUP", "The EtcdBackup to read [the cluster's continuous one]", Offer::Backups},
                {"cluster-id", "ID", "Whose data, where several clusters have stored theirs at the same path"},
                {"timeout", "DURATION", "Give up after this long"},
                kOutputFlag});
  return flags;
}

}  // namespace

Command history_command() {
  return {.name = "history",
          .summary = "List each change to some keys, from the continuous backup",
          .description =
              "The operator reads the change log, so the cluster has no load from it and need not run. Times are when "
              "the backup saw each change.",
          .operands = {kClusterOperand},
          .flags = with_query_flags(
              {{"since", "POINT", "A revision, 2026-02-27T13:05:00Z, or 15m for that long ago [all]"}}),
          .examples = {"history example --key /config/flags --values", "history example --prefix /orders/ --since 1h"},
          .run = history};
}

Command diff_command() {
  return {.name = "diff",
          .summary = "List the keys that differ between two points of the continuous backup",
          .description =
              "A key has changed if its value or its lease has. The operator replays both points in a scratch pod, so "
              "the cluster has no load from it and need not run.",
          .operands = {kClusterOperand},
          .flags = with_query_flags({{"from", "POINT", "A revision, 2026-02-27T13:05:00Z, or 15m for that long ago"},
                                     {"to", "POINT", "The same [the latest]"}}),
          .examples = {"diff example --from 15m", "diff example --from 81200 --to 81234 --prefix /orders/ --values"},
          .run = diff};
}

}  // namespace etcdop::plugin
