// report: one archive for a bug report.

#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/runtime/controller.h"
#include "plan/model/names.h"
#include "plan/resources/manifests.h"
#include "plugin/commands/commands.h"
#include "plugin/interrupt.h"
#include "plugin/operator.h"
#include "plugin/redact.h"
#include "plugin/session.h"
#include "plugin/transfer.h"

namespace etcdop::plugin {
namespace {

constexpr char kLogQuery[] = "/log?tailLines=5000&limitBytes=8388608&container=";

// Whatever cannot be read is noted, since a report is most needed when things are broken.
class Gatherer {
 public:
  Gatherer(const Session& session, const Json& cluster) : session_(session), cluster_(name_of(cluster)) {
    keep("cluster.json", cluster);
    keep("kubernetes-version.json", session.kube.get_path("/version"));
    files_["plugin-version.txt"] = version_line() + "\n";
    gather_objects();
    gather_operator();
  }

  [[nodiscard]] const std::map<std::string, std::string>& files() const { return files_; }

 private:
  void keep(const std::string& file, const Result<Json>& json) {
    if (json) files_[file] = redact_object(*json).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
    if (!json) files_["not-read.txt"] += file + ": " + json.error().message + "\n";
  }

  std::vector<Json> keep_list(
      kube::Resource resource, const kube::Selector& selector,
      const std::function<bool(const Json&)>& belongs = [](const Json&) { return true; }) {
    auto objects = session_.list(resource, selector);
    if (objects) std::erase_if(*objects, std::not_fn(belongs));
    keep(std::string(resource.plural) + ".json", objects.transform([](const auto& all) { return Json(all); }));
    return objects.value_or(std::vector<Json>{});
  }

  Result<std::string> log_of(const Json& pod, const std::string& container, bool previous) const {
    const std::string path = kube::kPods.path(string_at(pod, {"metadata", "namespace"}), name_of(pod));
    return session_.kube.send({.path = path + kLogQuery + container + (previous ? "&previous=true" : "")});
  }

  void gather_objects() {
    const kube::Selector ours{plan::label_selector(cluster_)};
    std::set<std::string> names{cluster_};
    for (const kube::Resource resource : {kube::kPvcs, kube::kServices, kube::kPdbs, kube::kNetworkPolicies})
      keep_list(resource, ours);
    // Endpoints name the cluster too, and keys match in any letter case.
    const auto mentions_it = [&](const Json& object) {
      const std::string spec = to_text(at(object, {key_in(object, "spec")}));
      return spec.contains('"' + cluster_ + '"') || spec.contains(plan::client_service_name(cluster_));
    };
    for (const kube::Resource resource : {controller::kBackups, controller::kRestores, controller::kUsers})
      for (const Json& object : keep_list(resource, {}, mentions_it)) names.insert(name_of(object));
    keep_list(kube::kEvents, {}, [&](const Json& event) {
      const std::string about = string_at(event, {"involvedObject", "name"});
      return names.contains(about) || about.starts_with(cluster_ + "-");
    });
    // A sidecar's log could hold anything.
    for (const Json& pod : keep_list(kube::kPods, ours)) {
      for (const bool previous : {false, true}) {
        const std::string file = name_of(pod) + (previous ? ".previous.log" : ".log");
        if (const auto log = log_of(pod, plan::kEtcdContainer, previous))
          files_[file] = redact_log(*log);
        else if (!previous)
          keep(file, fail(log.error()));
      }
    }
  }

  // A shared operator's log is about other tenants too.
  void gather_operator() {
    const auto pod = find_operator(session_);
    keep("operator.json", pod);
    if (!pod) return;
    const Json& containers = at(*pod, {"spec", "containers"});
    const auto own = std::ranges::find_if(containers, [](const Json& container) {
      return !operator_command({{"containers", Json::array({container})}}).empty();
    });
    const auto log = log_of(*pod, string_at(*own, {"name"}), false);
    if (!log) return keep("operator.log", fail(log.error()));
    const bool is_shared = string_at(*pod, {"metadata", "namespace"}) != session_.ns;
    for (const std::string& line : split(*log, '\n'))
      if (!is_shared || line.contains("=" + session_.ns + "/")) files_["operator.log"] += line + "\n";
  }

  const Session& session_;
  const std::string cluster_;
  std::map<std::string, std::string> files_;
};

// With the user's own tar, from a folder that only they can read.
Result<> pack(const std::map<std::string, std::string>& files, const std::string& name, const std::string& archive) {
  std::string parent = std::filesystem::temp_directory_path() / "kubectl-etcd-XXXXXX";
  if (mkdtemp(parent.data()) == nullptr) return fail(system_error(parent));
  const auto clear_away = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(parent, ignored);
  };
  const OnInterrupt on_interrupt(clear_away);
  const auto packed = [&]() -> Result<> {
    std::filesystem::create_directory(parent + "/" + name);
    for (const auto& [file, content] : files)
      RETURN_IF_ERROR(replace_file(std::filesystem::path(parent) / name / file, content));
    auto tar = TRY(Process::start({"tar", "-czf", parent + "/archive", "-C", parent, name}, {.streams = {}}));
    if (tar.wait() != 0) return fail(Code::Internal, "tar has failed");
    return replace_file(archive, TRY(read_file(parent + "/archive")), 0600);
  }();
  clear_away();
  return packed;
}

Result<> report(const Session& session) {
  const auto cluster = TRY(session.any_cluster());
  const std::string name = dated_name(name_of(cluster) + "-report");
  const std::string archive = session.arguments.has("to") ? session.arguments.value("to") : name + ".tar.gz";
  if (access(archive.c_str(), F_OK) == 0) return fail(Code::AlreadyExists, archive + " exists; name another with --to");
  const Gatherer gathered(session, cluster);
  RETURN_IF_ERROR(pack(gathered.files(), name, archive));
  if (const auto unread = gathered.files().find("not-read.txt"); unread != gathered.files().end())
    note("These are left out:\n" + std::string(trim(unread->second)));
  return print(session.arguments, {{"file", archive}},
               tick() + "Wrote " + archive + ". It has no Secret and no key's value, but may name keys.\n");
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Gather objects, events and logs for a bug report",
          .description = "The archive has no Secret and no key's value. etcd's log may name keys.",
          .operands = {kClusterOperand},
          .flags = {{"to", "FILE", "The archive [CLUSTER-report-TIME.tar.gz]", Offer::Files},
                    kOperatorNamespaceFlag,
                    kOutputFlag},
          .examples = {"report example"},
          .run = report};
}

}  // namespace etcdop::plugin
