#include "plan/legacy/edits.h"

#include "base/text.h"
#include "plan/legacy/fields.h"
#include "plan/model/names.h"
#include "plan/model/target.h"
#include "plan/model/tls_secrets.h"

namespace etcdop::plan {
namespace {

// One of the legacy operator's members, and where it falls short of the spec.
struct Finding {
  Member* member = nullptr;
  const Pod* pod = nullptr;
  Fields fields;
};

// The newest pod first, since it shows the last spec that the legacy operator applied.
std::vector<Finding> probe(const Observed& observed, ClusterState& state) {
  std::vector<Finding> findings;
  for (Member& member : state.members) {
    const Pod* pod = named(observed.pods, member.name);
    const Pvc* pvc = named(observed.pvcs, member.name);
    if (pod != nullptr && pod->legacy)
      findings.emplace_back(&member, pod, shortfall_of(observed, *pod, pvc));
    else if (pod == nullptr && pvc != nullptr && member.inherited)
      findings.emplace_back(&member, nullptr, shortfall_of(observed, *pvc));
  }
  std::ranges::stable_sort(findings, std::greater(),
                           [](const Finding& one) { return one.pod != nullptr ? one.pod->created : Time{}; });
  return findings;
}

// A PVC without a pod says little about its member, so the rest is taken from the newest pod.
void fill_in(const api::ClusterSpec& spec, bool mixed_versions, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.pod == nullptr && findings.front().pod != nullptr) {
      Fields newest = findings.front().fields;
      newest.erase(kPvcField);
      newest.erase(kVersionField);
      finding.fields.merge(newest);
    }
    const api::Version& version = finding.member->spec.version;
    if (spec.version ? version != spec.version : mixed_versions)
      finding.fields[kVersionField] = text_value(version.text());
  }
}

void add_member_edits(const View& view, const std::vector<Finding>& findings, std::vector<HeldEdit>& edits) {
  std::map<std::string, HeldEdit> by_field;
  api::Version highest;
  for (const Finding& finding : findings) {
    highest = std::max(highest, finding.member->spec.version);
    for (const auto& [field, value] : finding.fields) {
      by_field.try_emplace(field, field, value_in(view.spec, field), value)
          .first->second.members.push_back(finding.member->name);
    }
  }
  // After a lost state, a pod of ours shows that the spec had been let through.
  const bool followed = std::ranges::any_of(view.observed.pods, [&](const Pod& pod) {
    return !pod.legacy && pod.metadata && pod.metadata->spec.pod_id == view.target.spec.pod_id;
  });
  for (auto& [field, edit] : by_field) {
    if (edit.members.size() < findings.size() || (followed && field.starts_with("pod.")))
      edit.kept = edit.asked;
    else if (field == kVersionField)
      edit.kept = text_value(highest.text());  // an older etcd may be unable to join
    edits.push_back(std::move(edit));
  }
}

void add_cluster_edits(const Observed& observed, std::vector<HeldEdit>& edits) {
  const auto hold = [&](const std::string& field, std::string kept) {
    edits.push_back({field, value_in(observed.spec, field), std::move(kept)});
  };
  // A missing member cannot be told from one that has yet to be added, so only shrinking is held.
  const auto running = std::ranges::count_if(observed.pods, [](const Pod& pod) {
    return pod.legacy && pod.owner != Owner::Another && pod.ready && !pod.terminating;
  });
  if (running > observed.spec.size) hold("size", std::to_string(running));
  // The legacy operator had no field for this, and never undid what users did to its Service.
  for (const Service& service : observed.services) {
    if (service.owner != Owner::Another && service.shape.name == client_service_name(observed.name) &&
        service.shape.type != observed.spec.service_type) {
      hold("service.type", text_value(service.shape.type));
    }
  }
}

std::string shape_of(const View& view, const api::ClusterSpec& spec) {
  const Template from{spec.pod, {named_secrets(view.observed.name, spec)}, spec.advertise_client_urls};
  return to_hex(stable_hash(from.id() + spec.repository + spec.image));
}

}  // namespace

Result<> hold_ignored_edits(const View& view, ClusterState& state) {
  std::vector<Finding> findings = probe(view.observed, state);
  fill_in(view.spec, has_mixed_versions(state), findings);
  Adoption adoption;
  for (const Finding& finding : findings) {
    const auto own = TRY(during("what " + finding.member->name + " runs", with_values(view.spec, finding.fields)));
    Target target = target_as_written(view, own, finding.member->spec.version);
    finding.member->spec = target.spec;
    adoption.version = std::max(adoption.version, target.spec.version);
    state.templates.try_emplace(target.spec.template_id, std::move(target.from));
  }
  add_member_edits(view, findings, adoption.edits);
  add_cluster_edits(view.observed, adoption.edits);
  if (adoption.edits.empty()) return {};

  state.adoption = std::move(adoption);
  state.spec = TRY(hold_back(view.spec, state));
  state.adoption->shape = shape_of(view, state.spec);
  state.adoption->version = state.spec.version.value_or(state.adoption->version);
  return {};
}

std::optional<Adoption> remaining_holds(const View& view) {
  Adoption adoption = *view.state->adoption;
  if (view.observed.approval == incident_of(adoption)) return std::nullopt;
  const bool changed =
      shape_of(view, view.spec) != adoption.shape || view.spec.version.value_or(adoption.version) != adoption.version;
  for (HeldEdit& edit : adoption.edits)
    std::erase_if(edit.members, [&](const std::string& name) { return changed || view.member(name) == nullptr; });
  std::erase_if(adoption.edits, [&](const HeldEdit& edit) {
    if (edit.members.empty() && edit.kept == edit.asked) return true;
    return view.observed.findings.errors.empty() && !still_asked(view.observed.spec, *view.state, edit);
  });
  if (adoption.edits.empty()) return std::nullopt;
  return adoption;
}

std::string incident_of(const Adoption& adoption) {
  std::string text;
  for (const HeldEdit& edit : adoption.edits) text += edit.field + edit.asked;
  return "adopt-" + to_hex(stable_hash(text)).substr(0, 8);
}

std::string list_edits(const Adoption& adoption) {
  std::vector<std::string> lines;
  for (const HeldEdit& edit : adoption.edits) {
    const bool is_short = edit.kept.front() != '{' && edit.kept.front() != '[';
    const std::string how = edit.kept == edit.asked ? "not on " + join(edit.members, ", ")
                            : edit.kept == kUnset   ? "running without it"
                            : is_short              ? "running with " + edit.kept
                                                    : "running with another value";
    lines.push_back("spec." + edit.field + " (" + how + ")");
  }
  return join(lines, ", ");
}

}  // namespace etcdop::plan
