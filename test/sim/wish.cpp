#include "sim/wish.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "sim/standby.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

using Flaw = Wish::Flaw;

Json spec_of(const Wish& wish) {
  Json spec{{"size", wish.flaw == Flaw::Invalid ? 0 : wish.size}, {"version", wish.version.text()}};
  spec["repository"] = wish.flaw == Flaw::MissingImage    ? kMissingImage
                       : wish.flaw == Flaw::CrashingImage ? kCrashingImage
                                                          : "etcd";
  if (wish.standby) spec["standby"]["backup"]["name"] = "source";
  if (wish.paused) spec["paused"] = true;
  if (wish.automatic) spec["recovery"]["policy"] = "Automatic";
  if (wish.has_backup) spec["recovery"]["backup"] = "backup";
  if (wish.bounds_loss) spec["recovery"]["maxLossSeconds"] = 20;
  if (wish.keeps_copies_briefly) spec["recovery"]["keepSafetyCopies"] = "5s";
  if (wish.hibernate) spec["hibernate"] = true;
  if (wish.delete_volumes) spec["volumeRetention"] = "Delete";
  if (wish.tls == Wish::Tls::Auto) {
    spec["TLS"]["auto"] = {{"caValidity", format_duration(kCaValidity)},
                           {"validity", format_duration(kCaValidity * 2 / 3)}};
  } else if (wish.tls == Wish::Tls::Static) {
    const auto [peer, server, client] = kStaticSecrets;
    spec["TLS"]["static"] = {{"member", {{"peerSecret", peer}, {"serverSecret", server}}}, {"operatorSecret", client}};
  }
  Json& pod = spec["pod"];
  pod["labels"]["edit"] = std::to_string(wish.pod_edits);
  if (wish.anti_affinity) pod["antiAffinity"] = true;
  if (wish.flaw == Flaw::CrashingPod) pod["etcdEnv"][0] = {{"name", kCrashingVariable}, {"value", "yes"}};
  if (wish.flaw == Flaw::Unschedulable) pod["nodeSelector"]["pool"] = kNoSuchNode;
  if (wish.flaw == Flaw::StuckSidecar) pod["overrides"]["containers"][0] = {{"name", kStuckSidecar}, {"image", "side"}};
  if (wish.flaw == Flaw::Refused) pod["serviceAccountName"] = kRefusedAccount;
  if (wish.omits_storage) return spec;
  if (wish.storage_class.empty()) {
    pod["emptyDir"] = Json::object();
  } else {
    Json& pvc = pod["persistentVolumeClaimSpec"];
    pvc["storageClassName"] = wish.storage_class;
    pvc["resources"]["requests"]["storage"] = std::to_string(wish.gigabytes) + "Gi";
  }
  return spec;
}

std::string member_shortfall(World& world, const Wish& wish, const Cluster& cluster, const Peer& peer) {
  const Pod* pod = world.process_of(cluster, peer.id);
  if (peer.learner || pod == nullptr || !pod->ready || pod->terminating) return "a member is not a Ready voter";
  if (pod->launcher->command.image != "etcd:v" + wish.version.text()) return "a member runs another image";
  if (pod->from.pod.json != world.object->spec.pod.json) return "a pod is of another spec";
  if (pod->peer_url() != peer.url) return "a member does not listen where etcd lists it";
  if (pod->from.tls.peer_https == (wish.tls == Wish::Tls::Off) || uses_tls(*pod) != pod->from.tls.peer_https)
    return "a member's TLS is wrong";
  if (uses_tls(*pod)) {
    const Secret& secret = world.secrets.at(pod->secrets.peer_secret);
    if (secret.leaf.has_value() != (wish.tls == Wish::Tls::Auto)) return "a member's TLS is wrong";
    if (pod->certificates.shown[0].id != secret.certificate.id) return "a member shows an old certificate";
    if (!std::ranges::is_permutation(pod->certificates.peer_trust, secret.bundle)) return "a member trusts other CAs";
  }
  if (pod->owner_uid != world.object->uid) return "a pod is not owned";
  if (pod->has_pvc == wish.storage_class.empty()) return "a member is on the wrong kind of volume";
  if (!pod->has_pvc) return pod->config.hold == (wish.size == 1 && !pod->legacy) ? "" : "a member's hold is wrong";
  const Pvc* pvc = world.pvc(peer.name);
  const bool fits = pvc != nullptr && !pvc->terminating && pvc->storage_class == wish.storage_class &&
                    pvc->bytes == std::int64_t{wish.gigabytes} << 30 && pvc->owner_uid.empty() != wish.delete_volumes;
  return fits ? "" : "a PVC is of another spec";
}

}  // namespace

api::Version random_version(Dice& dice) {
  static const auto versions = std::to_array<api::Version>(
      {{1, 12}, {2, 17}, {3, 15}, {4, 16}, {4, 23}, {5, 16}, {5, 37}, {6, 4}, {6, 18}, {7, 5}});
  return dice.pick(versions);
}

Wish random_wish(World& world) {
  constexpr std::array kSizes{1, 1, 2, 3, 3, 3, 3, 5};
  constexpr std::array kClasses{"", "", "standard", "standard", kLocalClass};
  Dice& dice = world.dice;
  return {.size = std::min(dice.pick(kSizes), static_cast<int>(world.nodes.size())),
          .version = random_version(dice),
          .storage_class = dice.pick(kClasses),
          .anti_affinity = dice.percent(15),
          .delete_volumes = dice.percent(15),
          .automatic = world.luck.percent(50),
          .has_backup = world.luck.percent(50),
          .bounds_loss = world.luck.percent(30),
          .keeps_copies_briefly = world.luck.percent(50),
          .tls = dice.percent(65)   ? Wish::Tls::Off
                 : dice.percent(65) ? Wish::Tls::Auto
                                    : Wish::Tls::Static};
}

void apply(World& world, const Wish& wish) {
  if (!world.object) world.object = Object{.uid = world.new_uid()};
  if (wish.tls == Wish::Tls::Static && !world.secrets.contains(kStaticSecrets[0]))
    write_static_secrets(world, world.new_uid(), false);
  Object& object = *world.object;
  if (object.spec.standby && !wish.standby) world.source->owed = world.source->revision;
  object.findings = {};
  object.spec = api::read_cluster_spec(spec_of(wish), object.findings);
  ++object.version;
  world.note("USER: {}", object.spec.source);
}

void request_restore(World& world) {
  world.restore = {world.new_uid()};
  world.note("USER: restores backup {}", world.restore->uid);
  world.store.objects[world.restore->uid] = {.cluster_id = world.luck.next(), .revision = 1};
}

bool is_restoring(const World& world) { return world.restore && !world.restore->status.is_over(); }

std::string shortfall(World& world, const Wish& wish) {
  if (wish.hibernate) return world.pods.empty() ? "" : "pods are left in hibernation";
  const Cluster* cluster = world.current_cluster();
  if (cluster == nullptr || cluster->leader == 0) return "there is no leader";
  if (std::ssize(cluster->peers) != wish.size) return "the size is wrong";
  if (cluster->minor != wish.version.minor || cluster->downgrade_to != 0) return "the cluster version is wrong";
  for (const Peer& peer : cluster->peers)
    if (std::string wrong = member_shortfall(world, wish, *cluster, peer); !wrong.empty()) return wrong;
  if (std::ssize(world.pods) != wish.size || world.preflight) return "a pod is left over";
  if (std::ranges::any_of(world.pvcs, [&](const Pvc& pvc) {
        return pvc.metadata && pvc.metadata->token == cluster->token && !pvc.released &&
               cluster->peer(pvc.name) == nullptr;
      })) {
    return "a PVC is left over";
  }
  const bool evictable = !world.pods.front().legacy || world.pods.front().has_pvc;
  if (!world.pdb || world.pdb->allowed != (wish.size == 1 && evictable ? 1 : wish.size - majority_of(wish.size)))
    return "the PDB does not allow what the quorum can spare";
  if (world.services.size() != 2) return "a Service is missing";
  if (std::string wrong = standby_shortfall(world, wish.standby); !wrong.empty()) return wrong;
  const api::ClusterStatus& status = world.object->status;
  const bool truthful = status.size == wish.size && std::ssize(status.ready) == wish.size &&
                        status.cluster_id == cluster->id && status.leader == cluster->peer(cluster->leader)->name &&
                        status.current_version == wish.version.text();
  return truthful ? "" : "the status is wrong";
}

}  // namespace etcdop::sim
