// backup and backups. The operator does the work, so no data passes through here.

#include <ranges>

#include "api/restore.h"
#include "base/text.h"
#include "plugin/commands/commands.h"
#include "plugin/report.h"
#include "plugin/transfer.h"

namespace etcdop::plugin {
namespace {

// Stores as `model` does, in an object of its own that no retention touches.
Json stored_like(const Json& model, const std::string& name) {
  Json spec = at(model, {"spec"});
  api::Findings ignored;
  const api::Storage storage = api::read_backup_spec(spec, ignored).storage;
  for (const char* key : {"backupPolicy", "suspend", "etcdCluster", "externalEtcd", "etcdEndpoints", "clientTLSSecret"})
    spec.erase(key_in(spec, key));
  if (storage.type.empty()) return spec;
  Json& block = spec[key_in(spec, lower_case(storage.type))];
  block[key_in(block, "path")] = storage.path.substr(0, storage.path.rfind('/') + 1) + name + ".backup";
  return spec;
}

// With no hint from the user or from the cluster's other backups, the spec is empty: the platform store.
Result<Json> destination(const Session& session, const std::string& cluster, const std::string& name) {
  const Arguments& arguments = session.arguments;
  if (arguments.has("to") && arguments.has("like")) return fail(Code::Invalid, "give either --to or --like");
  RETURN_IF_ERROR(check_store_flags(arguments, arguments.has("to")));
  if (arguments.has("to")) {
    const std::string url = arguments.value("to");
    const bool is_folder = url.ends_with('/') || std::ranges::count(url, '/') == 2;
    return storage_fields(arguments, is_folder ? url + (url.ends_with('/') ? "" : "/") + name + ".backup" : url);
  }
  std::string like = arguments.value("like");
  if (like.empty()) {
    const auto others = TRY(backups_report(session, cluster));
    const auto model = std::ranges::find_if(others, [](const Json& other) { return other["schedule"] != "once"; });
    if (model == others.end()) return Json::object();
    like = (*model)["name"];
  }
  return session.kube.get(controller::kBackups, session.ns, like).transform([&](const Json& model) {
    return stored_like(model, name);
  });
}

Result<> backup(const Session& session) {
  const Arguments& arguments = session.arguments;
  const auto cluster = TRY(session.any_cluster());
  const std::string name = arguments.has("name") ? arguments.value("name") : dated_name(name_of(cluster));
  auto spec = TRY(destination(session, name_of(cluster), name));
  spec[is_kind(cluster, "EtcdCluster") ? "etcdCluster" : "externalEtcd"] = {{"name", name_of(cluster)}};
  if (arguments.has("encryption-secret")) spec[key_in(spec, "encryptionSecret")] = arguments.value("encryption-secret");
  if (arguments.has("verify")) spec["backupPolicy"]["verify"] = true;
  api::Findings findings;
  const bool has_own_store = !api::read_backup_spec(spec, findings).storage.type.empty();
  RETURN_IF_ERROR(check(findings));

  const auto done = carry_out(session, controller::kBackups, "EtcdBackup", name, spec);
  if (failed_with(done, Code::Unsupported) && !has_own_store) {
    const Json refused = session.kube.get(controller::kBackups, session.ns, name).value_or(Json());
    std::ignore = session.kube.remove(controller::kBackups, session.ns, name);
    return fail(Code::Invalid, condition_of(refused, Type::Succeeded).message +
                                   "; say where to store the backup, with --to or --like");
  }
  if (!done || arguments.has("no-wait")) return done.transform([](const Json&) {});
  const Json& snapshot = at(*done, {"status", "lastSnapshot"});
  if (arguments.has("verify") && !holds(*done, Type::Verified)) {
    return fail(Code::Corrupt,
                "the snapshot is stored, but failed its verification: " + condition_of(*done, Type::Verified).message);
  }
  return print(arguments, *done,
               tick() + "Stored " + name_of(cluster) + " at revision " + to_text(at(snapshot, {"revision"})) + " as " +
                   string_at(snapshot, {"object"}) + " (" + size_text(integer_at(snapshot, {"size"})) + ")\n" +
                   "  To restore it: " + session.kubectl("etcd restore " + name_of(cluster) + " --from " + name) +
                   "\n");
}

std::string range_text(const std::string& from, const std::string& to) {
  return from.empty() || from == to ? to : from + " to " + to;
}

std::string backups_text(const Json& backups, Time now) {
  Rows rows;
  Rows problems;
  for (const Json& backup : backups) {
    const auto number = [&](const char* key) { return backup.contains(key) ? to_text(backup[key]) : ""; };
    const std::string to = backup.contains("restorableTo") && bool_at(backup, {"changeLog", "current"})
                               ? "now"
                               : time_text(backup, "restorableTo", now);
    const Json& size = at(backup, {"lastSnapshot", "size"});
    rows.push_back({backup["name"], backup["cluster"], backup["schedule"],
                    to.empty() ? paint(Tone::Warning, backup.contains("lastSnapshot") ? "damaged" : "nothing yet")
                               : range_text(time_text(backup, "restorableFrom", now), to),
                    range_text(number("restorableFromRevision"), number("restorableRevision")),
                    size.is_number() ? size_text(size) : "", backup["store"]});
    for (const Json& earlier : std::views::reverse(at(backup, {"changeLog", "earlierTimelines"}))) {
      rows.push_back(
          {"", "", "earlier timeline", range_text(time_text(earlier, "from", now), time_text(earlier, "to", now)),
           range_text(to_text(at(earlier, {"fromRevision"})), to_text(at(earlier, {"toRevision"}))), "", ""});
    }
    if (backup.contains("problem")) problems.push_back({paint(Tone::Bad, backup["name"]), backup["problem"]});
  }
  return table_with_headings({"BACKUP", "CLUSTER", "SCHEDULE", "RESTORABLE", "REVISION", "SIZE", "STORE"}, rows) +
         section("Failing", problems);
}

Result<Json> safety_copies(const Session& session, const std::string& name) {
  Json copies = Json::array();
  for (const Json& cluster : TRY(session.list(controller::kClusters))) {
    if (!name.empty() && name_of(cluster) != name) continue;
    for (const Json& copy : at(cluster, {"status", "safetyCopies"})) {
      copies.push_back(copy);
      copies.back()["cluster"] = name_of(cluster);
    }
  }
  return copies;
}

std::string safety_copies_text(const Json& copies, Time now) {
  Rows rows;
  for (const Json& copy : copies) {
    const auto expires = parse_time(string_at(copy, {"expires"}));
    rows.push_back({copy.contains("pvc") ? "PVC " + string_at(copy, {"pvc"}) : string_at(copy, {"snapshot"}),
                    !expires        ? "stays until you delete it"
                    : expires > now ? "expires " + relative_time(*expires, now) + ", if a later backup is good"
                                    : "expires once a later backup is good"});
  }
  return section("Safety copies", rows);
}

// The cluster itself may be gone, which is when this is needed most.
Result<> backups(const Session& session) {
  const std::string given = session.arguments.cluster();
  const std::string cluster = given.substr(given.find('/') + 1);
  const auto reports = TRY(backups_report(session, cluster));
  const auto restores = session.list(controller::kRestores);
  const Json copies = safety_copies(session, cluster).value_or(Json::array());
  Json replaced = Json::array();
  Rows undoable;
  for (const Json& restore : restores.value_or(std::vector<Json>())) {
    api::Findings ignored;
    const std::string into = api::read_restore_spec(at(restore, {"spec"}), ignored).cluster;
    const std::string object = string_at(restore, {"status", "replacedSnapshot"});
    if (object.empty() || (!cluster.empty() && into != cluster)) continue;
    replaced.push_back({{"restore", name_of(restore)}, {"cluster", into}, {"object", object}});
    const bool is_kept =
        std::ranges::any_of(copies, [&](const Json& copy) { return string_at(copy, {"snapshot"}) == object; });
    undoable.push_back({time_text(at(restore, {"status"}), "completionTime", wall_time()),
                        session.kubectl("etcd restore " + into + " --undo " + name_of(restore)),
                        is_kept ? "" : "its snapshot may have expired"});
  }
  if (reports.empty())
    note("Namespace " + session.ns + " has no EtcdBackup" + (cluster.empty() ? "." : " of " + cluster + "."));
  return print(session.arguments, {{"items", reports}, {"replaced", replaced}, {"safetyCopies", copies}},
               backups_text(reports, wall_time()) + section("Data that restores replaced", undoable) +
                   safety_copies_text(copies, wall_time()));
}

}  // namespace

Command backup_command() {
  std::vector<Flag> flags{
      {"to", "URL", "Where to store it: s3://, gs://, abs:// or oss://, then bucket/key or bucket/folder/"},
      {"like", "BACKUP", "Use the store, compression and key of this EtcdBackup", Offer::Backups}};
  flags.append_range(store_flags());
  flags.insert(flags.end(), {{"verify", "", "Prove the snapshot by restoring it into a scratch etcd"},
                             {"name", "NAME", "The EtcdBackup's name [the cluster's, and the time]"},
                             kNoWaitFlag,
                             kTimeoutFlag,
                             kOutputFlag});
  return {.name = "backup",
          .summary = "Have the operator store a snapshot now",
          .description =
              "It creates an EtcdBackup that runs once. Unless told where, it stores the snapshot beside those of the "
              "cluster's periodic backup, and if there is none, in the platform store.",
          .operands = {kClusterOperand},
          .flags = flags,
          .examples = {"backup example", "backup example --to s3://my-bucket/example/ --secret aws --verify"},
          .run = backup};
}

Command backups_command() {
  return {.name = "backups",
          .summary = "List what can be restored",
          .description =
              "For each EtcdBackup, the times and revisions that it covers, the newest first; then the data that "
              "restores replaced, and the safety copies. Without CLUSTER, those of the whole namespace.",
          .operands = {kClusterOperand},
          .flags = {kOutputFlag},
          .examples = {"backups", "backups example -o json"},
          .run = backups};
}

}  // namespace etcdop::plugin
