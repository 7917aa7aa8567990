#include "backup/worker/standby/standby_writer.h"

#include <format>

#include "datadir/accounts.h"
#include "datadir/standby.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

constexpr Duration kReportInterval = 250ms;
constexpr Duration kCommitTimeout = 15s;
// etcd serves a watch of the past every 100 ms. Nothing comes for deletes that have been compacted.
constexpr Duration kTimeToRecall = 2s;

std::vector<etcd::Change> changes_at(const etcd::Client& client, std::int64_t revision) {
  std::vector<etcd::Change> changes;
  std::stop_source done;
  const std::jthread timer([&](const std::stop_token& stop) {
    pause_for(kTimeToRecall, stop);
    done.request_stop();
  });
  const auto take = [&](const etcd::ChangeBatch& batch) -> Result<> {
    for (const etcd::Change& change : batch.changes)
      if (change.item.mod_revision == revision) changes.push_back(change);
    if (!batch.changes.empty()) done.request_stop();
    return {};
  };
  (void)client.watch(etcd::KeyRange::all(), revision, take, done.get_token());
  return changes;
}

// The operator reseeds on Expired and Corrupt, which etcd also has for a compacted watch and for an alarm.
Error as_setback(const Error& error) { return {Code::Unavailable, error.message}; }

}  // namespace

Result<std::unique_ptr<StandbyWriter>> StandbyWriter::open(const etcd::Pool& pool, const Mirror& job, Reporter report,
                                                           std::stop_token stop) {
  const auto open_it = [&]() -> Result<std::unique_ptr<StandbyWriter>> {
    const etcd::Client client = pool.client(job.standby, kCommitTimeout);
    const std::int64_t revision = TRY(client.range({"health"}, {.count_only = true})).revision;
    return std::make_unique<StandbyWriter>(client, revision, TRY(StandbyLeases::open(client)), job, report, stop);
  };
  return during("the standby", open_it().transform_error(as_setback));
}

StandbyWriter::StandbyWriter(const etcd::Client& standby, std::int64_t revision, StandbyLeases leases,
                             const Mirror& job, Reporter report, std::stop_token stop)
    : state{.revision = revision},
      client_(standby),
      job_(job),
      report_(std::move(report)),
      stop_(std::move(stop)),
      first_revision_(revision),
      first_changes_(revision > job.seed_revision ? changes_at(standby, revision) : std::vector<etcd::Change>()),
      leases_(std::move(leases)),
      replayer_(standby, revision) {}

Result<> StandbyWriter::apply(Segment segment) {
  return during("the standby", write(segment).transform_error([](const Error& error) {
    return error.code == Code::Corrupt ? error : as_setback(error);
  }));
}

Result<> StandbyWriter::write(Segment& segment) {
  for (Revision& revision : segment.revisions) {
    if (stop_.stop_requested()) return fail(Code::Unavailable, "cancelled");
    if (revision.number == first_revision_) RETURN_IF_ERROR(compare_with_first(revision));
    if (revision.number == state.revision) state.changed = revision.time;
    if (revision.number <= state.revision) continue;
    for (const etcd::Change& change : revision.changes)
      RETURN_IF_ERROR(leases_.provide(change.item.lease, segment.lifetimes).transform_error(as_setback));
    const Time made = revision.time;
    RETURN_IF_ERROR(replayer_.apply(std::move(revision)));
    state.revision = replayer_.revision();
    state.changed = made;
    state.idle = false;
    note_progress();
  }
  for (const LeaseUpdate& update : segment.lease_updates) {
    // The seed knows better.
    if (update.time >= leases_as_of_ && update.from_revision >= job_.seed_revision)
      RETURN_IF_ERROR(leases_.apply(update).transform_error(as_setback));
    leases_as_of_ = std::max(leases_as_of_, update.time);
  }
  return replayer_.confirm();
}

// Something else may have written while no worker was watching. Compaction may have dropped the deletes.
Result<> StandbyWriter::compare_with_first(const Revision& logged) const {
  std::vector<etcd::Change> puts = logged.changes;
  std::erase_if(puts, [](const etcd::Change& change) { return change.is_delete; });
  if (first_changes_.empty() || first_changes_ == logged.changes || first_changes_ == puts) return {};
  return fail(Code::Corrupt, std::format("its revision {} is not the one in the change log", logged.number));
}

Result<> StandbyWriter::follow_accounts(const std::string& version, const Source& snapshot) {
  if (version == accounts_version_) return {};
  RETURN_IF_ERROR(during("copying users and roles", store_accounts(version, snapshot).transform_error(as_setback)));
  accounts_version_ = version;
  return {};
}

Result<> StandbyWriter::store_accounts(const std::string& version, const Source& snapshot) {
  const std::string prefix(datadir::kAccountsRolePrefix);
  std::vector<std::string> marks = TRY(client_.roles());
  std::erase_if(marks, [&](const std::string& role) { return !role.starts_with(prefix); });
  if (marks.size() == 1 && marks.front() == prefix + version) return {};
  datadir::AccountFinder finder;
  RETURN_IF_ERROR(snapshot([&](std::string_view bytes) {
    note_progress();
    return finder.add(bytes);
  }));
  const datadir::Accounts accounts = TRY(finder.finish());
  // In this order, so that a mark never names other accounts than are stored.
  for (const std::string& mark : marks) RETURN_IF_ERROR(client_.remove_role(mark));
  RETURN_IF_ERROR(client_.set_password_hash(datadir::kAccountsUser, pki::base64_encode(accounts.encode())));
  return client_.add_role(prefix + accounts.state());
}

void StandbyWriter::note_progress() {
  state.active = wall_time();
  if (state.active - reported_ >= kReportInterval) report();
}

void StandbyWriter::report() {
  reported_ = wall_time();
  report_({.phase = api::Phase::Streaming, .standby = state});
}

}  // namespace etcdop::backup
