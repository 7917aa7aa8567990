#pragma once

#include "plan/backup/transfer.h"

// An EtcdQuery. Someone is waiting for it, so it fails at once where a restore would wait. No I/O.
namespace etcdop::plan::query {

enum class Step { Answer, DeleteSelf };

struct Observed {
  Time created;
  api::Findings findings;
  api::QueryStatus status;
  int failures = 0;
  std::optional<Done<Step>> done;
  protocol::ScratchPod pod;  // that holds the answer, once there is one
};

using Plan = TransferPlan<api::QueryStatus, int, Step>;

Plan make_plan(const Observed& observed, Time now);

}  // namespace etcdop::plan::query
