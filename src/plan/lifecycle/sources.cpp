#include "plan/lifecycle/sources.h"

#include "base/text.h"
#include "plan/model/lineage.h"
#include "plan/model/target.h"

namespace etcdop::plan {
namespace {

// A copy that is believed to exist, and the task that would prove it.
struct Lead {
  Copy copy;
  AsyncTask proof;
};

std::optional<std::int64_t> revision_of(const MemberView& member) {
  if (member.pod == nullptr || !member.pod->etcd) return std::nullopt;
  return member.pod->etcd->revision;
}

// An etcd that has restarted without a quorum answers no client, but its launcher can hand over the file.
bool can_hand_over(const MemberView& member) {
  return member.steady() || member.is(Process::Crashing) || (member.copied && member.answers());
}

// For a survivor that does not say its revision: changes whenever it may have taken writes since it was copied.
std::string circumstances(const View& view, const MemberView& survivor) {
  std::string text = survivor.serving() ? "serving" : "";
  for (const MemberView& member : view.members) {
    if (!member.gone()) continue;
    // One that is being deleted may vote until its pod has gone.
    text += member.name + (member.terminating() ? "+" : "");
    if (!member.lost()) text += format_time(member.pod->stranded_since.value_or(Time{}));
  }
  return text;
}

class Searcher {
 public:
  Searcher(const View& view, std::string scope) : view_(view) { search_.tasks.scope = std::move(scope); }

  Search in_incident(bool beyond_repair) && {
    const Incident& incident = *view_.state->incident;
    timed_out_ = view_.now - incident.since >= view_.spec.replace_after;
    note_rescued(incident);
    rescue_survivors(beyond_repair);
    if (!beyond_repair) return std::move(search_);
    if (const auto& origin = view_.state->origin) leads_.push_back({origin->copy, CheckCopy{origin->copy}});
    // A copy is of its volumes, however far its source has come since.
    if (!view_.is_copy() || (!view_.any(&MemberView::survivor) && !search_.rescued)) survey_backups();
    choose();
    const bool has_own = search_.best && is_own(search_.best->copy);
    // A survivor is nearly always ahead of the backup, and a store that stays down must not keep the cluster down.
    // Another backup need not be, so it stands in only for one that is damaged, or within a loss that has been allowed.
    const bool stands_in =
        has_own && (!search_.best->copy.survivor.empty() || !backup_may_return_ || view_.spec.recovery.max_loss);
    if (!backup_problem_.empty() && !stands_in) search_.doubts.push_back(backup_problem_);
    if (search_.best && !has_own && !is_origin(search_.best->copy)) {
      search_.doubts.push_back("that data is of cluster ID " + to_hex(search_.best->copy.cluster_id) +
                               ", and not of this epoch");
    }
    // A state that was revived may not know its cluster's ID.
    const auto further = std::ranges::find_if(leads_, [&](const Lead& lead) {
      return has_own && !is_own(lead.copy) && lead.copy.revision > search_.best->copy.revision;
    });
    if (view_.state->cluster_id == 0 && further != leads_.end())
      search_.doubts.push_back(source_name(view_, further->copy) + " reaches further, and may be of this cluster");
    return std::move(search_);
  }

  Search at_birth() && {
    survey_backup(view_.spec.recovery.backup);
    choose();
    if (!backup_problem_.empty()) wait_for(backup_problem_);
    return std::move(search_);
  }

 private:
  const Result<TaskResult>* run(const AsyncTask& task) {
    search_.tasks.wanted.push_back(task);
    return view_.observed.recovery.outcome_of(search_.tasks.scope, task);
  }

  void wait_for(const std::string& what) {
    if (search_.waiting.empty()) search_.waiting = what;
  }

  [[nodiscard]] bool is_origin(const Copy& copy) const {
    return view_.state != nullptr && view_.state->origin && copy == view_.state->origin->copy;
  }

  [[nodiscard]] bool is_own(const Copy& copy) const {
    const ClusterState* state = view_.state;
    if (state == nullptr || is_origin(copy)) return false;
    return !copy.survivor.empty() ||
           (state->cluster_id != 0 && copy.cluster_id == state->cluster_id && !view_.is_copy());
  }

  // That of `recovery.backup` first.
  [[nodiscard]] std::vector<std::string> backups() const {
    std::vector<std::string> names = view_.observed.recovery.other_backups.value_or(std::vector<std::string>());
    if (!view_.spec.recovery.backup.empty()) names.insert(names.begin(), view_.spec.recovery.backup);
    return names;
  }

  void note_rescued(const Incident& incident) {
    const auto note = [&](const Copy& copy, const AsyncTask& proof) {
      if (has_vanished(view_.observed.recovery.outcome_of(search_.tasks.scope, proof))) return;
      leads_.push_back({copy, proof});
      if (!search_.rescued || copy.revision > search_.rescued->revision) search_.rescued = copy;
    };
    if (view_.observed.recovery.scope == search_.tasks.scope) {
      for (const auto& [task, result] : view_.observed.recovery.outcomes)
        if (std::holds_alternative<RescueSurvivor>(task) && result) note(result->copy, task);
    }
    if (incident.rescued) note(*incident.rescued, CheckCopy{*incident.rescued});
  }

  void rescue(const MemberView& member) {
    const auto revision = revision_of(member);
    const std::string idempotency_key =
        member.pod->uid + "@" + (revision ? std::to_string(*revision) : circumstances(view_, member));
    const std::vector<std::string> stores = backups();
    const Result<TaskResult>* outcome =
        run(RescueSurvivor{member.name, idempotency_key, stores.empty() ? "" : stores.front()});
    if (outcome == nullptr) return wait_for("a snapshot of survivor " + member.name);
    if (*outcome) return;
    const std::string problem = "survivor " + member.name + " gives no snapshot: " + outcome->error().message;
    if (!timed_out_) return wait_for("a snapshot: " + problem);
    search_.doubts.push_back(problem);
  }

  // Of those that say how far they are, only the furthest is copied.
  void rescue_survivors(bool beyond_repair) {
    const MemberView* furthest =
        view_.first([&](const MemberView& member) { return member.survivor() && revision_of(member); },
                    [](const MemberView& member) { return -*revision_of(member); });
    if (furthest != nullptr && (!search_.rescued || search_.rescued->revision < *revision_of(*furthest)))
      rescue(*furthest);
    for (const MemberView& member : view_.members) {
      if (!member.survivor() || revision_of(member)) continue;
      // Data on a PVC is in no hurry.
      if (can_hand_over(member) && (beyond_repair || !member.durable()))
        rescue(member);
      else if (!timed_out_ || member.runs_etcd() || (member.pod != nullptr && member.pod->stranded_since))
        wait_for("survivor " + member.name + " to start, since it may hold the most");
      else
        search_.doubts.push_back("survivor " + member.name + " cannot be reached");
    }
  }

  void note_unreadable(const std::string& backup, const Error& error) {
    const bool is_ambiguous = error.code == Code::Conflict;
    backup_problem_ = backup + (is_ambiguous ? " needs a choice: " : " cannot be read: ") + error.message;
    if (error.code == Code::Corrupt || is_ambiguous) return;
    backup_may_return_ = true;
    if (!timed_out_) wait_for("the backup: " + backup_problem_);
  }

  void survey_backups() {
    if (const auto& others = view_.observed.recovery.other_backups; !others)
      note_unreadable("the list of EtcdBackups", others.error());
    for (const std::string& name : backups()) survey_backup(name);
  }

  void survey_backup(const std::string& name) {
    const protocol::Requester requester{lineage_of(view_.observed), protocol::Requester::Purpose::Recovery};
    // Again after a rescue, since the last of the change log may have been on its way.
    const std::string after = std::to_string(search_.rescued ? search_.rescued->revision : 0);
    const Result<TaskResult>* latest = run(SurveyBackup{name, requester, after});
    if (latest == nullptr) return wait_for("a look at EtcdBackup " + name);
    if (!*latest) return note_unreadable("EtcdBackup " + name, latest->error());
    const Copy& copy = (*latest)->copy;
    if (copy.key.empty()) return;
    // Another cluster's backup may never stop growing.
    const std::string state = std::to_string(is_own(copy) ? copy.revision : 0);
    leads_.push_back({copy, PrepareBackup{name, protocol::Requester::of_epoch(copy.cluster_id), state}});
  }

  // Proves the leads from the furthest down, until one holds. Revisions of different clusters say nothing of each
  // other, so this epoch's own copies come first, and then what it began with.
  void choose() {
    const auto rank = [&](const Copy& copy) { return std::tuple(is_own(copy), is_origin(copy), copy.revision); };
    std::ranges::stable_sort(leads_, std::greater(), [&](const Lead& lead) { return rank(lead.copy); });
    for (const Lead& lead : leads_) {
      if (search_.best && rank(search_.best->copy) >= rank(lead.copy)) return;
      const Result<TaskResult>* proof = run(lead.proof);
      if (proof == nullptr) return wait_for(source_name(view_, lead.copy) + " to be fetched and verified");
      if (*proof) {
        if (!search_.best || rank((*proof)->copy) > rank(search_.best->copy)) search_.best = **proof;
      } else if (std::holds_alternative<PrepareBackup>(lead.proof)) {
        note_unreadable(source_name(view_, lead.copy), proof->error());
      } else if (!has_vanished(proof)) {
        const std::string problem = source_name(view_, lead.copy) + " cannot be read: " + proof->error().message;
        if (!timed_out_) return wait_for("a copy: " + problem);
        search_.doubts.push_back(problem);
      }
    }
  }

  const View& view_;
  Search search_;
  std::vector<Lead> leads_;
  std::string backup_problem_;
  bool backup_may_return_ = false;
  bool timed_out_ = false;
};

}  // namespace

Search search_sources(const View& view, bool beyond_repair) {
  return Searcher(view, view.state->incident->id).in_incident(beyond_repair);
}

Search search_backup(const View& view) {
  Search search = Searcher(view, "birth").at_birth();
  const int minor = bootstrap_target(view).spec.version.minor;
  if (search.best && search.best->restore_snapshot.minor > minor) {
    search.waiting = "a spec.version of at least " + api::minor_text(search.best->restore_snapshot.minor) +
                     ", which wrote the backup";
  } else if (search.best && !search.best->damage.empty() && !view.spec.recovery.automatic) {
    search.waiting = "an EtcdRestore to a point before the damage in the backup: " + search.best->damage;
  }
  return search;
}

bool has_vanished(const Result<TaskResult>* outcome) {
  return outcome != nullptr && (failed_with(*outcome, Code::NotFound) || failed_with(*outcome, Code::Corrupt));
}

std::string source_name(const View& view, const Copy& copy) {
  if (!copy.source.empty()) return copy.source;
  if (!copy.survivor.empty()) return "survivor " + copy.survivor;
  return "EtcdBackup " + (copy.backup.empty() ? view.spec.recovery.backup : copy.backup);
}

}  // namespace etcdop::plan
