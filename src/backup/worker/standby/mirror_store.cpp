// Keeps a standby up with a backup. It only lists and reads.

#include <algorithm>
#include <format>
#include <ranges>

#include "backup/worker/prefetch.h"
#include "backup/worker/standby/standby_writer.h"
#include "backup/worker/standby/stored_source.h"
#include "base/text.h"

namespace etcdop::backup {
namespace {

// Between looks for the next segment: while they keep coming, and otherwise.
constexpr Duration kBusyInterval = 100ms;
constexpr Duration kQuietInterval = 1s;
constexpr Duration kQuietAfter = 10s;
// A snapshot enters the index once the log has reached it, which takes up to maxLagSeconds.
constexpr Duration kLongestTimeToIndex = 61min;

// The operator takes these two for verdicts on the standby.
Error as_store_problem(const Error& error) {
  return error.code == Code::Corrupt || error.code == Code::Expired ? Error{Code::Internal, error.message} : error;
}

class StoreMirror {
 public:
  StoreMirror(const Work& work, const Mirror& job, StandbyWriter& writer) : work_(work), job_(job), writer_(writer) {}

  Result<Outcome> run() {
    StandbyState& state = writer_.state;
    for (Time survey_due;;) {
      const Time asked = wall_time();
      const bool surveys = asked >= survey_due;
      const std::vector<Span> spans = TRY(surveys ? survey() : next_spans().transform_error(as_store_problem));
      if (surveys) survey_due = wall_time() + rest_after_survey(wall_time() - asked);
      const bool applied_all = TRY(apply(spans));
      if (!applied_all) survey_due = {};
      if (applied_all && surveys && reaches_ <= state.revision) RETURN_IF_ERROR(follow_accounts());
      const bool has_all =
          applied_all && (surveys || spans.empty()) && reaches_ <= state.revision && source_.latest.gap.empty();
      if (has_all) state.caught_up = asked;
      state.idle = has_all && spans.empty();
      writer_.report();
      if (job_.drains && has_all) return Outcome{.revision = state.revision, .complete_to = state.complete_to};
      if (job_.drains) survey_due = {};
      const Duration pause = !spans.empty() && applied_all        ? 0ms
                             : asked - state.active < kQuietAfter ? kBusyInterval
                                                                  : kQuietInterval;
      if (!pause_for(pause, work_.stop)) return fail(Code::Unavailable, "cancelled");
    }
  }

 private:
  // The segments from the standby's revision on.
  Result<std::vector<Span>> survey() {
    source_ = TRY(find_stored_source(work_, job_.line).transform_error(as_store_problem));
    const ReplayPlan& latest = source_.latest;
    const std::int64_t revision = writer_.revision();
    if (source_.lineage.cluster_id != job_.line.present)
      return fail(Code::Expired, "it has the new cluster ID " + to_hex(source_.lineage.cluster_id));
    writer_.state.doubt = source_.doubt;
    reaches_ = latest.revision;
    const ReplayPlan route = TRY(route_from(revision).transform_error(as_store_problem));
    if (route.base) {
      timeline_ = route.base->timeline;
      folder_ = route.folder;
    }
    if (reaches_ == revision)
      writer_.state.complete_to = std::max(writer_.state.complete_to, latest.complete_to(revision));
    if (route.revision <= revision) {
      if (reaches_ > revision && !awaits_index())
        return fail(Code::Expired, std::format("it has no change log from revision {} to its next snapshot", revision));
      if (!latest.gap.empty()) return fail(Code::Internal, latest.gap);
      if (latest.base && reaches_ < revision)
        return fail(Code::Expired, std::format("it ends at revision {}, before the standby's", reaches_));
    }
    return new_among(route.segments);
  }

  // From the last snapshot that is no later. It has no base if there is none.
  Result<ReplayPlan> route_from(std::int64_t revision) const {
    if (source_.latest.base && source_.latest.base->revision <= revision) return source_.latest;
    for (const Timeline& timeline : std::views::reverse(source_.catalog.timelines))
      for (const Base& base : std::views::reverse(timeline.bases))
        if (base.present && base.revision <= revision) return plan_from(work_, source_.catalog, timeline, base);
    return ReplayPlan{};
  }

  [[nodiscard]] bool awaits_index() const {
    return !job_.drains && !source_.latest.base && !timeline_.empty() &&
           std::ranges::none_of(source_.catalog.snapshots, [&](const Entry& entry) {
             return entry.revision > writer_.revision() && wall_time() - entry.time > kLongestTimeToIndex;
           });
  }

  // The next segment's name starts with its first revision, and so does the name of a new folder.
  Result<std::vector<Span>> next_spans() {
    if (timeline_.empty()) return {};
    const std::int64_t next = writer_.revision() + 1;
    for (const std::int64_t first : std::set{folder_, next}) {
      const std::string folder = LogNames(work_.task.location.key).folder(timeline_, first);
      std::vector<Span> spans = new_among(spans_of(folder, TRY(work_.store.list(segment_prefix(folder, next)))));
      if (spans.empty()) continue;
      folder_ = first;
      return spans;
    }
    return {};
  }

  // At first that includes the segment with the standby's own last revision, to compare the two.
  [[nodiscard]] std::vector<Span> new_among(std::vector<Span> spans) const {
    std::erase_if(spans, [&](const Span& span) {
      if (span.last != writer_.revision()) return span.last < writer_.revision();
      return span.has_only_leases() ? span.time <= writer_.leases_as_of() : has_applied_any_;
    });
    return spans;
  }

  // False if one has gone since it was listed, as it does when it is merged.
  Result<bool> apply(const std::vector<Span>& spans) {
    const Location& location = work_.task.location;
    std::optional<Prefetch> prefetch;
    if (spans.size() > 2) prefetch.emplace(location.store, spans);
    StandbyState& state = writer_.state;
    for (const Span& span : spans) {
      auto segment =
          (prefetch ? prefetch->next() : download(work_.store, span)).and_then([&](const std::string& stored) {
            return open_segment(stored, span, timeline_, location.keys);
          });
      if (failed_with(segment, Code::NotFound)) return false;
      if (!segment) {
        Error error = as_store_problem(segment.error().during("segment " + span.key));
        const std::optional<Base>& newest = source_.latest.base;
        if (segment.error().code == Code::Corrupt && newest && newest->revision > state.revision)
          error.code = Code::Expired;
        return fail(error);
      }
      RETURN_IF_ERROR(writer_.apply(std::move(*segment)));
      has_applied_any_ = true;
      state.complete_to = std::max(state.complete_to, span.complete_to);
      if (span.complete_to <= wall_time()) state.caught_up = std::max(state.caught_up, span.complete_to);
    }
    return true;
  }

  // A continuous backup takes a snapshot when they change, and says so in its labels. Any other may have new ones.
  Result<> follow_accounts() {
    const std::string& key = source_.latest.snapshot;
    if (key == accounts_from_) return {};
    const std::string version = description_in(TRY(work_.store.labels(key))).auth;
    const Work quiet{work_.task, work_.store, [](const Progress&) {}, work_.stop};
    RETURN_IF_ERROR(writer_.follow_accounts(version.empty() ? key : version, [&](const Sink& sink) {
      return without_value(fetch(quiet, key, api::Phase::Reading, sink));
    }));
    accounts_from_ = key;
    return {};
  }

  const Work& work_;
  const Mirror& job_;
  StandbyWriter& writer_;
  StoredSource source_;
  std::int64_t reaches_ = 0;  // the backup, at the last survey
  std::string timeline_;
  std::int64_t folder_ = 0;
  bool has_applied_any_ = false;
  std::string accounts_from_;
};

}  // namespace

Result<Outcome> mirror_store(const Work& work, const Mirror& job) {
  const etcd::Pool pool;
  const auto writer = TRY(StandbyWriter::open(pool, job, work.report, work.stop));
  return StoreMirror(work, job, *writer).run();
}

}  // namespace etcdop::backup
