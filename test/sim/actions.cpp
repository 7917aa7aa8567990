#include "sim/actions.h"

#include <algorithm>

#include "plan/model/names.h"
#include "sim/etcd.h"
#include "sim/kubernetes.h"
#include "sim/tls.h"
#include "sim/truth.h"

namespace etcdop::sim {
namespace {

// Applies `change` if the object is still the one that was seen.
Result<> change_if_same(auto* object, const std::string& uid, const auto& change) {
  if (object == nullptr) return fail(Code::NotFound, "not found");
  if (object->uid != uid) return fail(Code::Conflict, "it is another object");
  change(*object);
  return {};
}

Result<> admit(const plan::Template& from) {
  if (from.pod.json.contains(kRefusedAccount)) return fail(Code::Forbidden, "no such service account");
  return {};
}

// An epoch that starts empty takes the place of nothing, and one that starts from a copy not of the original.
void note_replacement(World& world, const plan::ClusterState& next) {
  const auto& present = world.object->state;
  if (!present || present->token == next.token || !next.restore_snapshot) return;
  std::set<std::uint64_t> replaced = world.replaced[present->token];
  if (const Cluster* cluster = world.current_cluster(); cluster != nullptr && !cluster->is_copy) {
    replaced.insert_range(world.replaced[cluster->token]);
    replaced.insert(cluster->id);
  }
  world.replaced[next.token].merge(replaced);
}

struct Server {
  World& world;
  Precondition& object;

  Result<> operator()(const plan::SaveState& save) const {
    if (!world.object || world.object->uid != object.uid || world.object->version != object.version)
      return fail(Code::Conflict, "the object has changed");
    note_replacement(world, save.state);
    if (std::ranges::any_of(save.state.members, &plan::Member::may_have_run))
      world.started_epochs.insert(save.state.token);
    world.object->state = save.state;
    object.version = ++world.object->version;
    return {};
  }

  Result<> operator()(const plan::CreatePod& create) const {
    RETURN_IF_ERROR(admit(create.from));
    if (world.pod(create.name) != nullptr) return fail(Code::AlreadyExists, "already exists");
    world.pods.push_back({{.name = create.name,
                           .uid = world.new_uid(),
                           .metadata = create.metadata,
                           .command = create.command,
                           .config = create.config,
                           .has_pvc = create.from.pod.pvc.has_value(),
                           .secrets = create.from.tls.secrets,
                           .created = world.now,
                           .limits = create.from.pod.limits,
                           .common = create.common},
                          object.uid,
                          create.from});
    return {};
  }

  Result<> operator()(const plan::CheckPod& check) const { return admit(check.pod.from); }

  Result<> operator()(const plan::CreatePreflightPod& create) const {
    RETURN_IF_ERROR(admit(create.from));
    if (world.preflight) return fail(Code::AlreadyExists, "already exists");
    world.preflight = {.uid = world.new_uid(), .command = create.command, .pod_id = create.from.pod_id()};
    return {};
  }

  Result<> operator()(const plan::SetLauncherConfig& patch) const {
    return change_if_same(world.pod(patch.name), patch.uid, [&](Pod& pod) {
      pod.config = patch.config;
      ++pod.config_hash;
      pod.config_changed = true;
    });
  }

  Result<> operator()(const plan::RestartEtcd& restart) const {
    return (*this)(plan::SetLauncherConfig{restart.permit->name, restart.permit->pod_uid, restart.config});
  }

  Result<> operator()(const plan::SetEtcdCommand& patch) const {
    return change_if_same(world.pod(patch.permit->name), patch.permit->pod_uid, [&](Pod& pod) {
      pod.command = patch.command;
      pod.config = patch.config;
      ++pod.config_hash;
      pod.config_changed = true;
    });
  }

  Result<> operator()(const plan::AdoptPod& adopt) const {
    return change_if_same(world.pod(adopt.name), adopt.uid, [&](Pod& pod) { pod.owner_uid = object.uid; });
  }

  Result<> operator()(const plan::MarkPod& mark) const {
    return change_if_same(world.pod(mark.name), mark.uid, [&](Pod& pod) {
      pod.metadata = mark.metadata;
      world.clusters.front().token = mark.metadata.token;
    });
  }

  Result<> operator()(const plan::DeletePod& deletion) const {
    if (deletion.permit->name == plan::preflight_pod_name(kClusterName)) {
      return change_if_same(world.preflight ? &*world.preflight : nullptr, deletion.permit->pod_uid,
                            [&](auto&) { world.preflight.reset(); });
    }
    return change_if_same(world.pod(deletion.permit->name), deletion.permit->pod_uid,
                          [&](Pod& pod) { delete_pod(world, pod); });
  }

  Result<> operator()(const plan::CreatePvc& create) const {
    if (world.pvc(create.name) != nullptr) return fail(Code::AlreadyExists, "already exists");
    world.pvcs.push_back({{.name = create.name,
                           .uid = world.new_uid(),
                           .metadata = create.metadata,
                           .storage_class = create.policy.storage_class.value_or("standard"),
                           .bytes = create.policy.bytes},
                          create.owned ? object.uid : ""});
    return {};
  }

  Result<> operator()(const plan::UpdatePvc& update) const {
    return change_if_same(world.pvc(update.name), update.uid, [&](Pvc& pvc) {
      pvc.metadata = update.metadata;
      pvc.owner_uid = update.owned ? object.uid : "";
    });
  }

  Result<> operator()(const plan::ExpandPvc& expand) const {
    return change_if_same(world.pvc(expand.name), expand.uid,
                          [&](Pvc& pvc) { pvc.capacity = pvc.bytes = expand.bytes; });
  }

  Result<> operator()(const plan::ReleasePvc& release) const {
    return change_if_same(world.pvc(release.name), release.uid, [](Pvc& pvc) {
      pvc.released = true;
      pvc.owner_uid.clear();
    });
  }

  Result<> operator()(const plan::DeletePvc& deletion) const {
    return change_if_same(world.pvc(deletion.name), deletion.uid, [](Pvc& pvc) { pvc.terminating = true; });
  }

  Result<> operator()(const plan::ApplyService& apply) const {
    const auto found =
        std::ranges::find(world.services, apply.shape.name, [](const Service& each) { return each.shape.name; });
    if (apply.exists != (found != world.services.end())) return fail(Code::Conflict, "it has come or gone");
    (apply.exists ? *found : world.services.emplace_back()) = {apply.shape, object.uid};
    return {};
  }

  Result<> operator()(const plan::ApplyPdb& apply) const {
    auto& pdb = world.pdb;
    if (apply.exists != pdb.has_value()) return fail(Code::Conflict, "it has come or gone");
    if (!pdb) pdb = Pdb{{.name = kClusterName, .uid = world.new_uid()}};
    pdb->in_force = pdb->in_force && pdb->min_available == apply.min_available;
    pdb->min_available = apply.min_available;
    pdb->evicts_unready = apply.evicts_unready;
    pdb->owner_uid = object.uid;
    return {};
  }

  Result<> operator()(const plan::DeletePdb& deletion) const {
    return change_if_same(world.pdb ? &*world.pdb : nullptr, deletion.uid, [&](auto&) { world.pdb.reset(); });
  }

  // No simulated spec has commonMetadata, so this is only ever about the autoscaler's annotation.
  Result<> operator()(const plan::SetCommonMetadata& set) const {
    Pod* pod = world.pod(set.name);
    if (pod == nullptr) return fail(Code::NotFound, "not found");
    pod->common = set.after;
    return {};
  }
  Result<> operator()(const plan::CreateStandbyPassword& /*create*/) const {
    world.has_standby_password = true;
    return {};
  }
  Result<> operator()(const plan::SaveAuthority& save) const { return save_authority(world, save, object.uid); }

  Result<> operator()(const plan::IssueCertificate& issue) const { return issue_certificate(world, issue, object.uid); }

  template <typename Action>
  Result<> operator()(const Action& action) const {
    if constexpr (requires { call_etcd(world, action); }) {
      return call_etcd(world, action);
    } else {
      world.violate("the planner acts on etcd's auth, which no simulated spec asks for");
      return {};
    }
  }
};

}  // namespace

Result<> carry_out(World& world, const plan::Action& action, Precondition& object) {
  return std::visit(
      [&](const auto& one) {
        if constexpr (requires { one.permit; }) {
          const Pod* pod = world.pod(one.permit->name);
          if (pod != nullptr && is_sound_voter(world, *pod)) world.taken_away.insert(pod->name);
        }
        return Server{world, object}(one);
      },
      action);
}

}  // namespace etcdop::sim
