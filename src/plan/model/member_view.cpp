#include "plan/model/member_view.h"

namespace etcdop::plan {

bool MemberView::awaits_start_token() const {
  return is(Process::Empty) && !launcher_status()->nonce.empty() && !pod->terminating && !being_evicted &&
         !pod->ip.empty() && (!durable() || pvc != nullptr) && !needs_other_pod();
}

bool MemberView::needs_other_pod() const {
  if (pod == nullptr || may_have_run()) return false;
  return (pvc != nullptr && pvc->terminating) || (pod->metadata && !pod->metadata->spec.runs_as(spec));
}

bool MemberView::handed_token_back() const {
  return is(Process::Empty) && !nonce().empty() && launcher_status()->returned_nonce == nonce();
}

bool MemberView::dependable() const {
  return healthy && answers() && pod->ready && !pod->terminating && !being_evicted && !restart_pending;
}

std::string MemberView::problem() const {
  if (pod == nullptr) return "it has no pod";
  return answers() && !launcher_status()->problem.empty() ? launcher_status()->problem : pod->problem;
}

std::string MemberView::trouble() const {
  if (lost()) return loss;
  if (std::string known = problem(); !known.empty()) return known;
  if (pod->terminating) return "its pod is being deleted";
  if (kept_unready) return pod->kept_unready_by + " is not ready";
  if (!answers()) return pod->ip.empty() ? "its pod is starting" : "its pod does not answer";
  if (joining()) return "it is joining";
  return serving() ? "its client port cannot be reached" : "it is not in touch with a quorum";
}

}  // namespace etcdop::plan
