// restore and recover: the two that can lose data, and so ask first.

#include "api/restore.h"
#include "base/text.h"
#include "plugin/commands/commands.h"
#include "plugin/key_preview.h"
#include "plugin/query.h"
#include "plugin/report.h"
#include "plugin/transfer.h"

namespace etcdop::plugin {
namespace {

// The fields of an EtcdRestore that say what to restore, and the same in words.
struct Source {
  Json spec;
  std::string words;
};

Result<Source> replaced_by(const Session& session, const std::string& cluster, const std::string& name) {
  const auto earlier = TRY(session.kube.get(controller::kRestores, session.ns, name));
  const std::string object = string_at(earlier, {"status", "replacedSnapshot"});
  if (object.empty()) return fail(Code::NotFound, "EtcdRestore " + name + " kept no snapshot of what it replaced");
  Json spec = at(earlier, {"spec"});
  api::Findings ignored;
  const api::RestoreSpec read = api::read_restore_spec(spec, ignored);
  if (read.cluster != cluster)
    return fail(Code::Invalid, "EtcdRestore " + name + " went into " + read.cluster + ", not " + cluster);
  for (const char* key :
       {"etcdCluster", "clusterID", "toRevision", "toTime", "ttlSecondsAfterFinished", "keyPrefix", "unchangedSince"})
    spec.erase(key_in(spec, key));
  const std::string snapshot = object.substr(object.rfind('/') + 1);
  if (const std::string own = string_at(earlier, {"status", "replacedBackup"}); !own.empty()) {
    spec = {{"backup", {{"name", own}, {"snapshot", snapshot}}}};
  } else if (read.source.backup.empty()) {
    Json& block = spec[key_in(spec, lower_case(read.source.storage.type))];
    block[key_in(block, "path")] = object;
  } else {
    spec[key_in(spec, "backup")] = {{"name", read.source.backup}, {"snapshot", snapshot}};
  }
  if (!read.key_prefix.empty()) spec["keyPrefix"] = read.key_prefix;
  return Source{spec, "what " + name + " replaced"};
}

Result<Source> from_backup(const Session& session, const std::string& cluster) {
  const std::string name = session.arguments.value("from");
  const auto backups = TRY(backups_report(session, name.empty() ? cluster : ""));
  const bool needs_log = session.arguments.has("to-time") || session.arguments.has("to-revision");
  const auto found = std::ranges::find_if(backups, [&](const Json& backup) {
    if (!name.empty()) return backup["name"] == name;
    return backup.contains("restorableTo") && (!needs_log || backup["schedule"] == "continuous");
  });
  if (found == backups.end()) {
    // The platform store knows a backup by its name alone.
    if (!name.empty())
      return Source{{{"backup", {{"name", name}}}},
                    "backup " + name + " of the platform store (there is no such EtcdBackup)"};
    return fail(Code::NotFound,
                cluster + " has no " + (needs_log ? "continuous " : "") + "backup to restore; name one with --from");
  }
  Source source{{{"backup", {{"name", (*found)["name"]}}}}, "backup " + string_at(*found, {"name"})};
  if ((*found)["cluster"] != cluster) source.words += " of " + string_at(*found, {"cluster"});
  if (found->contains("restorableTo") && !needs_log && !session.arguments.has("snapshot") &&
      !session.arguments.has("cluster-id")) {
    source.words += " (revision " + to_text(at(*found, {"restorableRevision"})) + ", " +
                    time_text(*found, "restorableTo", wall_time()) + ")";
  }
  return source;
}

Result<> narrow(const Arguments& arguments, Source& source) {
  if (arguments.has("snapshot")) {
    if (!source.spec.contains("backup"))
      return fail(Code::Invalid, "--snapshot goes with an EtcdBackup; a URL can name the object itself");
    source.spec["backup"]["snapshot"] = arguments.value("snapshot");
    source.words += ", snapshot " + arguments.value("snapshot");
  }
  if (const std::string text = arguments.value("to-revision"); arguments.has("to-revision")) {
    if (parse_integer(text).value_or(0) < 1)
      return fail(Code::Invalid, "--to-revision: \"" + text + "\" is not a revision");
    source.spec["toRevision"] = *parse_integer(text);
    source.words += " at revision " + text;
  }
  if (const std::string text = arguments.value("to-time"); arguments.has("to-time")) {
    const auto time = TRY(read_time(arguments, "to-time"));
    source.spec["toTime"] = parse_time(text) ? text : format_time(time);
    source.words += " as of " + format_time(time);
  }
  if (arguments.has("cluster-id")) {
    source.spec["clusterID"] = arguments.value("cluster-id");
    source.words += ", of cluster ID " + arguments.value("cluster-id");
  }
  if (arguments.has("prefix")) source.spec["keyPrefix"] = TRY(read_key(arguments, "prefix"));
  if (arguments.has("encryption-secret")) source.spec["encryptionSecret"] = arguments.value("encryption-secret");
  return {};
}

Result<Source> choose_source(const Session& session, const std::string& cluster) {
  const Arguments& arguments = session.arguments;
  const std::string from = arguments.value("from");
  RETURN_IF_ERROR(check_store_flags(arguments, from.contains('/')));
  for (const std::string flag : {"from", "snapshot", "to-time", "to-revision", "cluster-id", "prefix"})
    if (arguments.has("undo") && arguments.has(flag)) return fail(Code::Invalid, "give either --undo or --" + flag);
  auto source =
      TRY(arguments.has("undo") ? replaced_by(session, cluster, arguments.value("undo"))
          : from.contains('/')
              ? storage_fields(arguments, from).transform([&](const Json& spec) { return Source{spec, from}; })
              : from_backup(session, cluster));
  RETURN_IF_ERROR(narrow(arguments, source));
  return source;
}

// An EtcdRestore's `etcdCluster`: a name, and from a manifest the spec to create it with.
Result<Json> choose_target(const Session& session) {
  if (!session.arguments.has("filename")) {
    const auto cluster = session.cluster();
    if (failed_with(cluster, Code::NotFound))
      return fail(Code::NotFound,
                  cluster.error().message + ". To create one from the backup, give its manifest with -f");
    return cluster.transform([](const Json& object) { return Json{{"name", name_of(object)}}; });
  }
  auto manifests = TRY(read_manifests(session.arguments));
  const std::string only = session.arguments.cluster();
  std::erase_if(manifests, [&](const Json& each) {
    return !is_kind(each, "EtcdCluster") || (!only.empty() && name_of(each) != only);
  });
  if (manifests.size() != 1)
    return fail(Code::Invalid, "-f must give one EtcdCluster" + (only.empty() ? "" : " called " + only) + ", not " +
                                   std::to_string(manifests.size()));
  const Json& manifest = manifests.front();
  if (const std::string ns = string_at(manifest, {"metadata", "namespace"}); !ns.empty() && ns != session.ns)
    return fail(Code::Invalid, "the manifest is for namespace " + ns + "; pass -n " + ns);
  Json target = at(manifest, {"spec"}).is_object() ? manifest["spec"] : Json::object();
  target["name"] = name_of(manifest);
  return target;
}

Result<> restore(const Session& session) {
  const Arguments& arguments = session.arguments;
  const auto target = TRY(choose_target(session));
  const std::string cluster = target["name"];
  auto source = TRY(choose_source(session, cluster));
  source.spec["etcdCluster"] = target;
  api::Findings findings;
  const api::RestoreSpec read = api::read_restore_spec(source.spec, findings);
  RETURN_IF_ERROR(check(findings));

  const bool is_of_keys = !read.key_prefix.empty();
  if (is_of_keys) {
    const std::string keys = "the keys under " + literal(read.key_prefix) + " in " + session.ns + "/" + cluster;
    const std::optional<std::int64_t> compared = TRY(preview_keys(session, source.spec));
    if (!compared)
      return print(arguments, Json::object(), "Nothing to do: " + keys + " are as in " + source.words + "\n");
    source.spec["unchangedSince"] = *compared;
    note("This makes " + keys + " as they are in " + source.words +
         ".\nThe cluster serves on, and a key that changes from now on is left alone.");
  } else if (failed_with(session.kube.get(controller::kClusters, session.ns, cluster), Code::NotFound)) {
    note("This creates " + session.ns + "/" + cluster + " from " + source.words + ".");
  } else {
    note("This replaces all data in " + session.ns + "/" + cluster + " with " + source.words +
         ".\nClients are without etcd meanwhile." +
         (read.keep_replaced ? " If a member answers, its present data is kept as a snapshot first." : ""));
  }
  if (!arguments.has("yes")) RETURN_IF_ERROR(ask("Restore?"));
  const std::string name = arguments.has("name") ? arguments.value("name") : dated_name(cluster);
  const auto done = carry_out(session, controller::kRestores, "EtcdRestore", name, source.spec);
  if (!done || arguments.has("no-wait")) return done.transform([](const Json&) {});
  const Json& status = at(*done, {"status"});
  const std::string outcome = is_of_keys ? ": " + condition_of(*done, Type::Succeeded).message
                                         : " serves revision " + to_text(at(status, {"snapshot", "revision"})) +
                                               " of " + string_at(status, {"snapshot", "object"});
  return print(arguments, *done,
               tick() + cluster + outcome + "\n" +
                   (status.contains("replacedSnapshot")
                        ? "  To undo this: " + session.kubectl("etcd restore " + cluster + " --undo " + name) + "\n"
                        : ""));
}

std::string incident_text(const Json& cluster) {
  const Json& incident = at(cluster, {"status", "incident"});
  Words survivors;
  for (const Json& name : at(incident, {"survivors"})) survivors.push_back(name);
  const std::string source = string_at(incident, {"source"});
  const std::int64_t revision = integer_at(incident, {"revision"});
  return name_of(cluster) + " lost its quorum " + time_text(incident, "since", wall_time()) +
         ", and cannot get it back without a risk of loss.\n\n" +
         table({{"Survivors", survivors.empty() ? "none" : join(survivors, ", ")},
                {"Recovers from", source.empty()
                                      ? "nothing: the cluster would start empty"
                                      : source + (revision > 0 ? ", at revision " + std::to_string(revision) : "")},
                {"May be lost", string_at(incident, {"loss"})}},
               2);
}

// The operator names its terms only once it has looked at every survivor and backup.
Result<Json> await_terms(const Session& session, const std::string& name) {
  return session.follow(controller::kClusters, name, "nothing was changed", [](const Json& now, Progress& progress) {
    const Json& incident = at(now, {"status", "incident"});
    if (incident.is_null() || !string_at(incident, {"approve"}).empty()) return true;
    progress.show(doing_of(now));
    return false;
  });
}

Result<> nothing_to_approve(const Session& session, const Json& cluster) {
  if (holds(cluster, Type::Available))
    return print(session.arguments, cluster, name_of(cluster) + " has a quorum, so there is nothing to recover.\n");
  const auto [type, serves, reason, why, unknown] = condition_of(cluster, Type::Available);
  if (reason != Reason::QuorumLost && reason != Reason::DataLost && reason != Reason::BootstrapFailed)
    return fail(Code::NotReady, "there is nothing to recover: " + why_not_serving(cluster));
  if (condition_of(cluster, Type::Progressing).reason == Reason::Paused)
    return fail(Code::NotReady,
                name_of(cluster) + " has no quorum, and nothing is done about that while spec.paused is true");
  return fail(
      Code::NotReady,
      name_of(cluster) + " is not available" + (why.empty() ? "" : " (" + why + ")") +
          ", but the operator asks for no consent: members may still return with their data. If one never will: " +
          session.kubectl("annotate etcdcluster " + name_of(cluster) + " " + api::kMemberGoneAnnotation + "=MEMBER"));
}

Result<> recover(const Session& session) {
  const Arguments& arguments = session.arguments;
  const auto cluster =
      TRY(session.cluster().and_then([&](const Json& found) { return await_terms(session, name_of(found)); }));
  const std::string name = name_of(cluster);
  // Consent is to what was shown, since it names this incident and no later one.
  const std::string consent = string_at(cluster, {"status", "incident", "approve"});
  if (consent.empty()) return nothing_to_approve(session, cluster);
  note(incident_text(cluster));
  if (consent.ends_with("-empty") && !arguments.has("start-empty")) {
    return fail(Code::Invalid,
                "nothing is left to recover from. Restore a backup with kubectl etcd restore, or pass --start-empty to "
                "give up all data");
  }
  if (!arguments.has("yes"))
    RETURN_IF_ERROR(consent.ends_with("-empty") ? ask("Give up all data?", name) : ask("Recover?"));
  const auto approved =
      TRY(session.kube.patch(controller::kClusters, session.ns, name,
                             {{"metadata", {{"annotations", {{api::kApproveAnnotation, consent}}}}}}));
  if (arguments.has("no-wait")) return print(arguments, approved, "Approved the recovery of " + name + "\n");

  const Json& earlier = at(cluster, {"status", "lastRecovery"});
  const auto done = TRY(session.follow(
      controller::kClusters, name, "the operator has your consent, and carries on",
      [&](const Json& now, Progress& progress) -> Result<bool> {
        const std::string asked = string_at(now, {"status", "incident", "approve"});
        if (!asked.empty() && asked != consent && condition_of(now, Type::Recovering).reason == Reason::AwaitingConsent)
          return fail(Code::Conflict, "what can be recovered has changed; run this again to see how");
        if (asked.empty() && holds(now, Type::Available)) return true;
        progress.show(doing_of(now));
        return false;
      }));
  const Json& recovery = at(done, {"status", "lastRecovery"});
  return print(arguments, done,
               tick() + name + " serves again" +
                   (recovery == earlier ? ": its members came back by themselves"
                                        : ", from " + string_at(recovery, {"source"})) +
                   "\n");
}

}  // namespace

Command restore_command() {
  std::vector<Flag> flags{
      {"from", "BACKUP|URL", "An EtcdBackup, or an object's URL [the cluster's newest backup]", Offer::Backups},
      {"snapshot", "NAME", "An older snapshot of that EtcdBackup: the last part of its object's name"},
      {"to-time", "TIME", "A point in a continuous backup: 2026-02-27T13:05:00Z, or 15m for that long ago"},
      {"to-revision", "NUMBER", "The same, by revision"},
      {"prefix", "PREFIX", "Restore only the keys that start with this, while the cluster serves on"},
      {"cluster-id", "ID", "Whose data, where several clusters have stored theirs at the same path"},
      {"undo", "RESTORE", "Bring back the data that this EtcdRestore replaced"},
      {"filename", "FILE", "An EtcdCluster's manifest, to create it from if it does not exist", Offer::Files, 'f'}};
  flags.append_range(store_flags());
  flags.insert(flags.end(), {{"name", "NAME", "The EtcdRestore's name [the cluster's, and the time]"},
                             kYesFlag,
                             kNoWaitFlag,
                             kTimeoutFlag,
                             kOutputFlag});
  return {.name = "restore",
          .summary = "Replace a cluster's data, or some of its keys, with a backup",
          .description =
              "It says what it would restore, asks, creates an EtcdRestore, and waits until a quorum serves the data. "
              "The cluster is not touched until the whole backup has been checked.",
          .operands = {kClusterOperand},
          .flags = flags,
          .examples = {"restore example --from hourly", "restore example --to-time 15m",
                       "restore example --prefix /orders/ --to-revision 81233",
                       "restore -f cluster.yaml --from s3://my-bucket/example/etcd.backup --secret aws"},
          .run = restore};
}

Command recover_command() {
  return {.name = "recover",
          .summary = "Consent to recovering a cluster that has lost its quorum for good",
          .description =
              "It shows what the cluster would recover from and what may be lost, asks, and waits until it serves "
              "again. The consent holds for this incident only.",
          .operands = {kClusterOperand},
          .flags = {kYesFlag,
                    {"start-empty", "", "If nothing is left to recover from, start with no data"},
                    kNoWaitFlag,
                    kTimeoutFlag,
                    kOutputFlag},
          .examples = {"recover example"},
          .run = recover};
}

}  // namespace etcdop::plugin
