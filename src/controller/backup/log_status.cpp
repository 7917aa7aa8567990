#include "controller/backup/log_status.h"

namespace etcdop::controller {
namespace {

using std::chrono::seconds;

constexpr Duration kPublishInterval = 3s;
// Beyond this a log is behind, whatever the cause.
constexpr Duration kMostCurrentLag = 5s;

// Status has whole seconds, and the first point must be one that can be asked for.
std::string rounded_up(Time time) { return format_time(std::chrono::ceil<seconds>(time)); }

std::optional<Time> restorable_to(const Json& status) { return parse_time(string_at(status, {"restorableTo"})); }

// In steps of a tenth, so that a long outage causes few writes.
void write_lag(Json& status, Duration lag) {
  const std::int64_t now = std::chrono::floor<seconds>(lag).count();
  const std::int64_t before = integer_at(status, {"changeLog", "lagSeconds"});
  const bool differs = now < before || now > before + (before / 10);
  status["changeLog"]["lagSeconds"] = differs ? now : before;
}

}  // namespace

bool LogStatus::note(Subject& subject, const backup::LogState& state, Time now) {
  Json& status = subject.status;
  state_ = state;
  running_ = true;
  // A worker that has only just resumed knows less than the status does.
  if (!state.complete_to && state.problem.empty()) return false;
  const Json before = status;
  const Duration behind = lag(subject, now);
  const bool current = state.problem.empty() && behind < kMostCurrentLag;

  if (string_at(status, {"changeLog", "timeline"}) != state.timeline && !state.cause.empty()) {
    subject.announce("TimelineStarted", "the change log starts from a new snapshot, at revision " +
                                            std::to_string(state.from_revision) + ": " + state.cause);
  }
  const std::string& problem = state.problem.empty() ? state.snapshot_problem : state.problem;
  if (!problem.empty() && string_at(status, {"Reason"}) != problem) subject.warn("BackupFailed", problem);
  status.update({{"phase", "Streaming"}, {"succeeded", problem.empty()}, {"Reason", problem}});
  if (problem.empty()) status.erase("Reason");
  status.erase("progress");
  status["changeLog"]["timeline"] = state.timeline;
  status["changeLog"]["current"] = current;
  subject.set({"Succeeded", problem.empty(), problem.empty() ? "Stored" : "Error",
               problem.empty() ? string_at(status, {"lastSnapshot", "object"}) : problem});
  subject.set({"Streaming", current, current ? "Current" : "Behind", state.problem});

  // Once restorableTo is past the last change it need not move, since nothing has happened after it.
  const bool has_moved = !current || integer_at(status, {"restorableRevision"}) != state.revision ||
                         restorable_to(status).value_or(Time{}) <= state.changed ||
                         integer_at(status, {"restorableFromRevision"}) != state.from_revision ||
                         integer_at(status, {"changeLog", "lagSeconds"}) > 0;
  if (status != before || (has_moved && now - published_ >= kPublishInterval)) {
    write_extent(subject);
    write_lag(status, behind);
    published_ = now;
  }
  return status != before;
}

void LogStatus::note_interruption(Subject& subject, const std::string& reason, const std::string& message, Time now) {
  Json& status = subject.status;
  if (std::exchange(running_, false) && string_at(status, {"changeLog", "timeline"}) == state_->timeline) {
    write_extent(subject);
  }
  status["changeLog"]["current"] = false;
  write_lag(status, lag(subject, now));
  subject.set({"Streaming", false, reason, message});
}

void LogStatus::write_extent(Subject& subject) const {
  Json& status = subject.status;
  status.update({{"restorableFrom", rounded_up(state_->from)},
                 {"restorableFromRevision", state_->from_revision},
                 {"restorableRevision", state_->revision}});
  if (state_->complete_to) status["restorableTo"] = format_time(*state_->complete_to);
  status["changeLog"].erase("earlierTimelinesFrom");
  if (state_->earlier_from) status["changeLog"]["earlierTimelinesFrom"] = rounded_up(*state_->earlier_from);
}

Duration LogStatus::lag(const Subject& subject, Time now) const {
  const Time created = parse_time(string_at(subject.object, {"metadata", "creationTimestamp"})).value_or(now);
  const Time since =
      state_ && state_->complete_to ? *state_->complete_to : restorable_to(subject.status).value_or(created);
  const Duration age = std::max<Duration>(now - since, 0s);
  return running_ && state_->idle && age < kMostCurrentLag ? 0s : age;
}

void forget_log(Json& status) {
  if (status.erase("changeLog") == 0) return;
  status.erase("restorableFromRevision");
  if (!at(status, {"conditions"}).is_array()) return;
  std::erase_if(status["conditions"].get_ref<Json::array_t&>(),
                [](const Json& condition) { return string_at(condition, {"type"}) == "Streaming"; });
}

void note_reported(backup::Location& location, const Json& status) {
  location.reported_timeline = string_at(status, {"changeLog", "timeline"});
  location.reported_revision = integer_at(status, {"restorableRevision"});
}

}  // namespace etcdop::controller
