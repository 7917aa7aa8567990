#include "plan/lifecycle/consent.h"
#include "base/text.h"
#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

// The last moment up to which the copy is known to hold every write.
std::optional<Time> complete_until(const View& view, const Copy& copy) {
  std::optional<Time> until = copy.time;
  // Of another cluster's data, only what this epoch began with says anything about this one's writes.
  if (copy.cluster_id != view.state->cluster_id)
    return view.state->origin && copy == view.state->origin->copy ? until : std::nullopt;
  for (const QuorumSample& sample : view.state->incident->samples)
    if (sample.revision <= copy.revision) until = std::max<std::optional<Time>>(until, sample.time);
  return until;
}

std::optional<Duration> most_lost(const View& view, const Copy& copy) {
  const std::optional<Time> from = complete_until(view, copy);
  if (!from) return std::nullopt;
  const Incident& incident = *view.state->incident;
  const Time to = incident.majority_cut_off ? view.now : incident.beyond_repair_since.value_or(view.now);
  // Times are rounded down to the second.
  return std::max<Duration>(to - *from, 0s) + 1s;
}

std::string loss_in_words(const View& view, const Search& search) {
  if (!search.best) return search.doubts.empty() ? "all data: no survivor and no backup is left" : "all data";
  const Copy& copy = search.best->copy;
  std::string words = "writes after revision " + std::to_string(copy.revision);
  if (const std::optional<Time> from = complete_until(view, copy)) {
    words += view.state->incident->majority_cut_off
                 ? ": any that members on unreachable nodes have taken since " + format_time(*from)
                 : ": at most the last " + format_duration(*most_lost(view, copy));
  }
  return search.best->damage.empty() ? words : words + " (" + search.best->damage + ")";
}

// Consent names the incident and a revision, and covers that state or a further one.
bool has_consent(const View& view, const Search& search, const std::string& asked) {
  const std::string& given = view.observed.approval;
  const std::string prefix = view.state->incident->id + "-r";
  if (!search.best || !given.starts_with(prefix)) return given == asked;
  return parse_integer(given.substr(prefix.size())).value_or(INT64_MAX) <= search.best->copy.revision;
}

std::string why_not_automatic(const View& view, const Search& search) {
  const api::RecoveryPolicy& policy = view.spec.recovery;
  if (!search.doubts.empty()) return etcdop::join(search.doubts, "; ");
  if (!search.best) return "a cluster never starts empty by itself";
  if (view.is_copy() && !search.best->copy.survivor.empty()) return "";
  if (is_majority_cut_off(view)) {
    return "the members on unreachable nodes are a majority, and may still serve clients. Once those nodes are off, "
           "delete them or name the members in the member-gone annotation";
  }
  if (!policy.automatic) return "spec.recovery.policy is Manual";
  if (policy.max_loss && most_lost(view, search.best->copy).value_or(Duration::max()) > *policy.max_loss)
    return "that may be more than spec.recovery.maxLossSeconds";
  return "";
}

}  // namespace

bool is_majority_cut_off(const View& view) {
  return view.count([&](const MemberView& member) {
    return member.pod != nullptr && member.pod->stranded_since && !member.pod->node.empty() &&
           !std::ranges::contains(view.observed.declared_gone, member.name);
  }) >= quorum_of(view.voters);
}

Terms terms_for(const View& view, const Search& search) {
  const Incident& incident = *view.state->incident;
  Terms terms{{.id = incident.id, .since = incident.since}};
  api::IncidentStatus& status = terms.status;
  for (const MemberView& member : view.members)
    if (member.survivor()) status.survivors.push_back(member.name);
  if (!search.waiting.empty()) return terms;

  if (search.best) {
    status.source = source_name(view, search.best->copy);
    status.revision = search.best->copy.revision;
  }
  status.loss = loss_in_words(view, search);
  status.approve = incident.id + (search.best ? "-r" + std::to_string(status.revision) : "-empty");
  status.command = approval_command(view.observed, status.approve);
  const std::string why = why_not_automatic(view, search);
  if (why.empty() || has_consent(view, search, status.approve)) return terms;
  terms.question = (search.best ? "recovering from " + status.source + " could lose " : "starting empty loses ") +
                   status.loss + "; " + why + ". To go ahead: " + status.command;
  return terms;
}

}  // namespace etcdop::plan
