#pragma once

#include "api/backup_status.h"
#include "api/reader.h"
#include "plan/model/action.h"
#include "protocol/worker.h"

// What the planners of backups and restores share.
namespace etcdop::plan {

using api::Phase;

// A step of an earlier plan, and how it ended.
template <typename Step>
struct Done {
  Step step;
  Result<protocol::Outcome> outcome;
  std::string bucket;  // if a worker was started
};

// What is made of an EtcdBackup or an EtcdRestore. The status is written and the events are emitted before the step.
template <typename Status, typename Memory, typename Step>
struct TransferPlan {
  Status status;
  Memory memory;  // for the next plan. It is lost when the operator restarts, which only repeats work
  std::vector<Event> events;
  std::optional<Step> step;       // the next plan is made as soon as it has ended, which may take hours
  std::optional<Duration> again;  // without a step: when to plan again, if at all
};

inline Time to_the_second(Time time) { return std::chrono::floor<std::chrono::seconds>(time); }
Reason reason_for(const Error& error);

// Sets Valid, and says whether it holds.
bool validate(const api::Findings& findings, api::TransferStatus& status, std::vector<Event>& events);
// For an error that may pass. Says whether the status had another.
bool note_setback(const Error& error, api::TransferStatus& status);
void note_success(Reason reason, const std::string& message, api::TransferStatus& status);

}  // namespace etcdop::plan
