#include "plan/lifecycle/task_policy.h"

#include "base/text.h"
#include "plan/model/first_revision.h"

namespace etcdop::plan {

void note_sample(const Observed& observed, Time asked, std::vector<QuorumSample>& samples) {
  QuorumSample sample{std::chrono::floor<std::chrono::seconds>(asked)};
  bool has_quorum = false;
  for (const Pod& pod : observed.pods) {
    if (!observed.state || !pod.etcd || pod.etcd->cluster_id != observed.state->cluster_id) continue;
    // A follower may have said its revision before it had caught up.
    has_quorum = has_quorum || (pod.etcd->linearizable && pod.etcd->member_id == pod.etcd->leader);
    sample.revision = std::max(sample.revision, pod.etcd->revision);
  }
  if (!has_quorum || (!samples.empty() && samples.back().time == sample.time)) return;
  samples.push_back(sample);
  if (samples.size() > kMostSamples) samples.erase(samples.begin());
}

// etcd needs a quorum to sign anybody in, and a learner of 3.4 gives no snapshot. Each way gets its turn.
bool rescues_by_handover(const Pod& survivor, const api::ClusterSpec& spec, int failures) {
  return !survivor.etcd || (failures % 2 == 0) != spec.root_secret.empty();
}

Duration repeat_after(const AsyncTask& task, int failures) {
  // Nothing waits for these.
  if (std::holds_alternative<ProveBackup>(task) || std::holds_alternative<DeleteSnapshot>(task))
    return failures > 0 ? backoff(failures, 1s, 1h) : Duration(1h);
  if (failures > 0) return backoff(failures, 250ms, 15s);
  if (std::holds_alternative<SurveySource>(task)) return 5s;
  // These can have another answer once they have succeeded.
  if (std::holds_alternative<DeliverCopy>(task)) return 300ms;
  if (task == AsyncTask(MemberTask::FindV2Keys) || task == AsyncTask(MemberTask::CheckLogins)) return 10s;
  return std::holds_alternative<SurveyBackup>(task) ? Duration(30s) : Duration(24h * 365);
}

TaskResult result_of(const Observed& observed, Copy copy, const protocol::Outcome& outcome, Time now) {
  copy.key = outcome.key;
  copy.revision = std::max({copy.revision, outcome.revision, outcome.source_revision});
  if (outcome.cluster_id != 0) copy.cluster_id = outcome.cluster_id;
  // To the second, as the state stores it. A time in the future shows a wrong clock, and nothing else.
  if (outcome.complete_to && outcome.complete_to <= now)
    copy.time = std::chrono::floor<std::chrono::seconds>(*outcome.complete_to);
  std::int64_t seen = copy.revision;
  if (observed.state && observed.state->incident)
    for (const QuorumSample& sample : observed.state->incident->samples) seen = std::max(seen, sample.revision);
  return {std::move(copy), restore_snapshot_for(outcome, observed.state, seen, now), outcome.damage, "",
          outcome.lineage};
}

}  // namespace etcdop::plan
