#include "controller/cluster/survivor_copies.h"

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "controller/observe/objects.h"

namespace etcdop::controller {
namespace {

// Five survivors' copies fit into 64 MiB.
constexpr std::int64_t kMostBytesOnDisk = 8 << 20;

std::filesystem::path folder_for(const std::string& cluster_uid) {
  std::error_code ignored;  // storing reports it
  return std::filesystem::temp_directory_path(ignored) / ("survivors-" + cluster_uid);
}

}  // namespace

bool SurvivorCopies::exist_for(const std::string& cluster_uid) {
  std::error_code ignored;
  return std::filesystem::exists(folder_for(cluster_uid), ignored);
}

protocol::Location SurvivorCopies::on_disk(const std::string& key) const {
  const std::filesystem::path folder = folder_for(cluster_.uid);
  return {
      .store = {store::Provider::Folder, folder.filename(), folder.parent_path()}, .key = key, .creates_bucket = true};
}

std::filesystem::path SurvivorCopies::pointer_to(const std::string& key) const {
  return folder_for(cluster_.uid) / (key + ".pod");
}

Result<protocol::Outcome> SurvivorCopies::store(const std::string& key, const Rescuer& rescue,
                                                const std::stop_token& stop) const {
  const backup::ScratchPods pods = scratch_pods_for(context_, options_, cluster_, /*only_holds=*/true);
  const auto earlier = read_file(pointer_to(key)).and_then(protocol::decode_scratch_pod);
  protocol::Location location = on_disk(key);
  protocol::Outcome stored = TRY(rescue(location, kMostBytesOnDisk));
  if (stored.key.empty()) {
    const auto pod = pods.create(stored.size, stop);
    // The cluster's data matters more than the operator's disk, and a quota may leave no room for a pod.
    if (!pod) log::warning("keeping a survivor's data on the operator's own disk", {{"error", pod.error().message}});
    if (pod) location.holder = *pod;
    auto large = rescue(location, std::nullopt);
    if (pod && !large) pods.remove(*pod);
    stored = TRY(std::move(large));
  }
  std::error_code ignored;
  std::filesystem::remove(pointer_to(key), ignored);
  if (location.holder)
    RETURN_IF_ERROR(replace_file(pointer_to(key), encode(Result<protocol::ScratchPod>(*location.holder)), 0600));
  if (earlier) pods.remove(*earlier);
  return stored;
}

Result<protocol::Location> SurvivorCopies::locate(const std::string& key) const {
  protocol::Location location = on_disk(key);
  const auto holder = read_file(pointer_to(key)).and_then(protocol::decode_scratch_pod);
  if (!holder) return location;
  const plan::Pod pod = read_pod(TRY(context_.kube.get(kube::kPods, cluster_.key.ns, holder->name))).object;
  if (pod.finished || pod.terminating || pod.stranded_since)
    return fail(Code::NotFound, "scratch pod " + pod.name + ", which held it, is lost");
  location.holder = *holder;
  return location;
}

void SurvivorCopies::clear() const {
  if (!exist_for(cluster_.uid)) return;
  delete_scratch_pods(context_, options_, kClusterKind, cluster_.key.ns,
                      [&](const std::string& uid) { return uid == cluster_.uid; });
  std::error_code ignored;
  std::filesystem::remove_all(folder_for(cluster_.uid), ignored);
}

}  // namespace etcdop::controller
