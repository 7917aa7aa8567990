#include "base/json.h"
#include "plan/resources/pod_parts.h"

namespace etcdop::plan {
namespace {

constexpr std::int64_t kMebibyte = 1 << 20;
constexpr char kWorkerPath[] = "/usr/local/bin/etcd-backup-worker";

std::string mebibytes(std::int64_t bytes) { return std::to_string((bytes + kMebibyte - 1) / kMebibyte) + "Mi"; }

// Unpacking holds the database twice, and etcd sets 128 MB aside for its log. It maps the database, so what it has to
// keep in memory is the index of keys.
Json resources_for(const ScratchOrder& order, const Json& policy) {
  const std::int64_t memory = (64 * kMebibyte) + (order.only_holds ? 0 : order.bytes / 2);
  const std::int64_t disk = order.only_holds ? order.bytes : (2 * order.bytes) + (128 * kMebibyte);
  Json resources{
      {"requests", {{"cpu", "100m"}, {"memory", mebibytes(memory)}, {"ephemeral-storage", mebibytes(disk)}}}};
  // A limit could only make a backup impossible to restore. But where members have one, a quota may call for it.
  const Json& limits = at(policy, {"resources", "limits"});
  if (limits.contains("cpu")) resources["limits"]["cpu"] = "1";
  if (limits.contains("ephemeral-storage")) resources["limits"]["ephemeral-storage"] = mebibytes(2 * disk);
  if (limits.contains("memory"))
    resources["limits"]["memory"] = mebibytes(std::max(order.like.limits.memory, 2 * memory));
  return resources;
}

}  // namespace

// It has none of the labels that mark a member, so that no Service, PDB or anti-affinity rule takes it for one.
Json scratch_manifest(const Platform& platform, const ScratchOrder& order) {
  Json policy = Json::parse(order.like.json);
  policy["resources"] = resources_for(order, policy);
  const auto run = [&](const char* name, const Json& argv) {
    Json json = container(name, platform.launcher_image, argv, policy);
    json.update({{"imagePullPolicy", "IfNotPresent"}, {"volumeMounts", Json::array({mount("scratch", "/tmp")})}});
    return Json::array({std::move(json)});
  };
  const bool has_reader = !order.reader_token_hash.empty();
  Json spec = pod_spec(policy, platform);
  spec.update({{"initContainers", run("identity", {kWorkerPath, "identity"})},
               {"containers", run("scratch", {kWorkerPath, order.only_holds || has_reader ? "hold" : "scratch",
                                              order.token_hash + (has_reader ? "," + order.reader_token_hash : "")})},
               {"volumes", Json::array({{{"name", "scratch"}, {"emptyDir", Json::object()}}})},
               {"restartPolicy", "Never"},
               {"terminationGracePeriodSeconds", 1}});
  Json owners = owner_references(order.owner);
  owners[0]["kind"] = order.owner_kind;
  const Json labels{{kScratchLabel, order.controller}};
  Json pod{
      {"apiVersion", "v1"},
      {"kind", "Pod"},
      {"metadata", {{"generateName", order.owner.name + "-scratch-"}, {"ownerReferences", owners}, {"labels", labels}}},
      {"spec", std::move(spec)}};
  follow_members(policy, pod);
  return pod;
}

}  // namespace etcdop::plan
