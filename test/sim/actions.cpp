#include "sim/actions.h"

#include <algorithm>

#include "plan/names.h"
#include "sim/etcd.h"
#include "sim/kubernetes.h"
#include "sim/tls.h"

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

struct Server {
  World& world;
  Precondition& object;

  Result<> operator()(const plan::SaveRecord& save) const {
    if (!world.object || world.object->uid != object.uid || world.object->version != object.version) {
      return fail(Code::Conflict, "the object has changed");
    }
    world.object->record = save.record;
    object.version = ++world.object->version;
    return {};
  }

  Result<> operator()(const plan::CreatePod& create) const {
    RETURN_IF_ERROR(admit(create.from));
    if (world.pod(create.name) != nullptr) return fail(Code::AlreadyExists, "already exists");
    world.pods.push_back({{.name = create.name,
                           .uid = world.new_uid(),
                           .note = create.note,
                           .program = create.program,
                           .orders = create.orders,
                           .has_claim = create.from.pod.claim.has_value(),
                           .secrets = create.from.tls.secrets,
                           .created = world.now},
                          object.uid,
                          create.from});
    return {};
  }

  Result<> operator()(const plan::CheckPod& check) const { return admit(check.pod.from); }

  Result<> operator()(const plan::CreateTrial& create) const {
    RETURN_IF_ERROR(admit(create.from));
    if (world.trial) return fail(Code::AlreadyExists, "already exists");
    world.trial = {.uid = world.new_uid(), .program = create.program, .pod_id = create.from.pod_id()};
    return {};
  }

  Result<> operator()(const plan::SetOrders& patch) const {
    return change_if_same(world.pod(patch.name), patch.uid, [&](Pod& pod) {
      pod.orders = patch.orders;
      ++pod.orders_hash;
      pod.orders_changed = true;
    });
  }

  Result<> operator()(const plan::SetProgram& patch) const {
    return change_if_same(world.pod(patch.name), patch.uid, [&](Pod& pod) {
      pod.program = patch.program;
      pod.orders = patch.orders;
      ++pod.orders_hash;
      pod.orders_changed = true;
    });
  }

  Result<> operator()(const plan::AdoptPod& adopt) const {
    return change_if_same(world.pod(adopt.name), adopt.uid, [&](Pod& pod) { pod.owner_uid = object.uid; });
  }

  Result<> operator()(const plan::MarkPod& mark) const {
    return change_if_same(world.pod(mark.name), mark.uid, [&](Pod& pod) {
      pod.note = mark.note;
      world.clusters.front().token = mark.note.token;
    });
  }

  Result<> operator()(const plan::DeletePod& deletion) const {
    if (deletion.name == plan::trial_pod_name(kClusterName)) {
      return change_if_same(world.trial ? &*world.trial : nullptr, deletion.uid, [&](auto&) { world.trial.reset(); });
    }
    return change_if_same(world.pod(deletion.name), deletion.uid, [&](Pod& pod) { delete_pod(world, pod); });
  }

  Result<> operator()(const plan::CreateClaim& create) const {
    if (world.claim(create.name) != nullptr) return fail(Code::AlreadyExists, "already exists");
    world.claims.push_back({{.name = create.name,
                             .uid = world.new_uid(),
                             .note = create.note,
                             .storage_class = create.policy.storage_class.value_or("standard"),
                             .bytes = create.policy.bytes},
                            create.owned ? object.uid : ""});
    return {};
  }

  Result<> operator()(const plan::UpdateClaim& update) const {
    return change_if_same(world.claim(update.name), update.uid, [&](Claim& claim) {
      claim.note = update.note;
      claim.owner_uid = update.owned ? object.uid : "";
    });
  }

  Result<> operator()(const plan::ExpandClaim& expand) const {
    return change_if_same(world.claim(expand.name), expand.uid, [&](Claim& claim) { claim.bytes = expand.bytes; });
  }

  Result<> operator()(const plan::ReleaseClaim& release) const {
    return change_if_same(world.claim(release.name), release.uid, [](Claim& claim) {
      claim.released = true;
      claim.owner_uid.clear();
    });
  }

  Result<> operator()(const plan::DeleteClaim& deletion) const {
    return change_if_same(world.claim(deletion.name), deletion.uid, [](Claim& claim) { claim.terminating = true; });
  }

  Result<> operator()(const plan::ApplyService& apply) const {
    const auto found =
        std::ranges::find(world.services, apply.shape.name, [](const Service& each) { return each.shape.name; });
    if (apply.exists != (found != world.services.end())) return fail(Code::Conflict, "it has come or gone");
    (apply.exists ? *found : world.services.emplace_back()) = {apply.shape, object.uid};
    return {};
  }

  Result<> operator()(const plan::ApplyBudget& apply) const {
    auto& budget = world.budget;
    if (apply.exists != budget.has_value()) return fail(Code::Conflict, "it has come or gone");
    if (!budget) budget = Budget{{.name = kClusterName, .uid = world.new_uid()}};
    budget->in_force = budget->in_force && budget->min_available == apply.min_available;
    budget->min_available = apply.min_available;
    budget->owner_uid = object.uid;
    return {};
  }

  Result<> operator()(const plan::DeleteBudget& deletion) const {
    return change_if_same(world.budget ? &*world.budget : nullptr, deletion.uid, [&](auto&) { world.budget.reset(); });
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
  return std::visit(Server{world, object}, action);
}

}  // namespace etcdop::sim
