#include "plan/backup/transfer.h"

#include "base/text.h"

namespace etcdop::plan {

Reason reason_for(const Error& error) {
  static const std::map<Code, Reason> reasons{{Code::Invalid, Reason::Misconfigured},
                                              {Code::NotFound, Reason::NotFound},
                                              {Code::Unauthenticated, Reason::AccessDenied},
                                              {Code::Forbidden, Reason::AccessDenied},
                                              {Code::NotReady, Reason::Waiting},
                                              {Code::Unavailable, Reason::Unavailable},
                                              {Code::Unsupported, Reason::Unsupported},
                                              {Code::Conflict, Reason::Ambiguous},
                                              {Code::Corrupt, Reason::Corrupt}};
  return reasons.contains(error.code) ? reasons.at(error.code) : Reason::Error;
}

bool validate(const api::Findings& findings, api::TransferStatus& status, std::vector<Event>& events) {
  const bool holds = findings.errors.empty();
  const std::string message = join(holds ? findings.ignored : findings.errors, "; ");
  const Reason reason = !holds ? Reason::InvalidSpec : message.empty() ? Reason::Accepted : Reason::UnknownField;
  const Condition valid{Type::Valid, holds, reason, message};
  if (!message.empty() && !std::ranges::contains(status.conditions, valid))
    events.push_back({name_of(reason), message, true});
  api::set_condition(status.conditions, valid);
  if (!holds) {
    status.phase = Phase::Invalid;
    status.reason = message;
  }
  return holds;
}

bool note_setback(const Error& error, api::TransferStatus& status) {
  status.phase = error.code == Code::NotReady ? Phase::Waiting : Phase::Retrying;
  status.succeeded = false;
  api::set_condition(status.conditions, {Type::Succeeded, false, reason_for(error), error.message});
  return std::exchange(status.reason, error.message) != error.message;
}

void note_success(Reason reason, const std::string& message, api::TransferStatus& status) {
  status.succeeded = true;
  status.reason.clear();
  api::set_condition(status.conditions, {Type::Succeeded, true, reason, message});
}

}  // namespace etcdop::plan
