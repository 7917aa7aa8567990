#include "controller/observe/prober.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "api/releases.h"
#include "base/parallel.h"
#include "base/text.h"
#include "plan/maintenance/policy.h"

namespace etcdop::controller {
namespace {

using plan::Alarm;

constexpr Duration kTimeout = 2s;
constexpr Duration kHashTimeout = 20s;
constexpr Duration kUrgentInterval = 2s;
constexpr Duration kOldAlarmsInterval = 30s;
constexpr Duration kSlowInterval = 5min;
constexpr Duration kComparisonInterval = 1h;

constexpr Metrics::Name kSize{"etcd_operator_member_db_size_bytes", "Size of a member's database file"};
constexpr Metrics::Name kInUse{"etcd_operator_member_db_size_in_use_bytes", "The part of that file that holds data"};
constexpr Metrics::Name kQuota{"etcd_operator_member_db_quota_bytes", "The size at which etcd refuses writes"};
constexpr Metrics::Name kAlarm{"etcd_operator_cluster_alarm", "1 while etcd has raised this alarm"};

bool offers(const Prober::Member& member, api::Feature feature) {
  return api::has(api::version_in(member.status.version), feature);
}

Result<std::vector<etcd::Hash>> hashes_at(const etcd::Pool& pool, const std::vector<Prober::Member>& members,
                                          std::int64_t revision) {
  const auto ask = [&](const Prober::Member& member) {
    return pool.client(member.target, kHashTimeout).hash(revision);
  };
  std::vector<etcd::Hash> hashes;
  for (const auto& answer : in_parallel(members, ask)) hashes.push_back(TRY(answer));
  return hashes;
}

}  // namespace

plan::DatabaseStatus Prober::probe(const etcd::Pool& pool, const std::vector<etcd::Target>& members, bool may_hash,
                                   Time now) {
  std::vector<Member> answered;
  for (const etcd::Target& target : members)
    if (auto status = pool.client(target, kTimeout).status()) answered.push_back({target, std::move(*status)});
  return probe(pool, answered, may_hash, now);
}

plan::DatabaseStatus Prober::probe(const etcd::Pool& pool, const std::vector<Member>& answered, bool may_hash,
                                   Time now) {
  databases_.databases.clear();
  if (answered.empty()) return databases_;
  read_alarms(pool, answered, now);
  read_databases(pool, answered, now);
  note_revision(std::ranges::min(databases_.databases, {}, &plan::Database::revision).revision, now);
  if ((may_hash || frozen()) && comparison_is_due(answered, now)) {
    compare(pool, answered);
    compared_ = now;
  }
  return databases_;
}

// From 3.4 a member's status shows whether there is any need to ask.
void Prober::read_alarms(const etcd::Pool& pool, const std::vector<Member>& members, Time now) {
  const bool hinted = std::ranges::any_of(members, [](const Member& member) { return !member.status.errors.empty(); });
  const bool cannot_hint =
      !offers(members.front(), api::Feature::AlarmsInStatus) && now - alarms_read_ >= kOldAlarmsInterval;
  if (!hinted && !cannot_hint && databases_.alarms.empty()) return;
  const auto alarms = pool.client(members.front().target, kTimeout).alarms();
  if (!alarms) return;
  alarms_read_ = now;
  const bool was_frozen = frozen();
  databases_.alarms.clear();
  for (const etcd::Alarm& alarm : *alarms) {
    const bool no_space = alarm.kind == etcd::Alarm::Kind::NoSpace;
    databases_.alarms.push_back({no_space ? Alarm::Kind::NoSpace : Alarm::Kind::Corrupt, alarm.member});
  }
  std::ranges::sort(databases_.alarms, {}, &Alarm::member);
  if (frozen() && !was_frozen) {
    databases_.fingerprints.clear();
    compared_ = {};
  }
}

void Prober::read_databases(const etcd::Pool& pool, const std::vector<Member>& members, Time now) {
  std::map<etcd::MemberId, Reading> readings;
  for (const auto& [target, status, given_quota] : members) {
    Reading& reading = readings[status.member_id] = readings_[status.member_id];
    // Someone may be raising the quota, or compacting.
    const bool tight =
        plan::Database{.size = status.db_size, .quota = reading.gauges.quota}.fills(plan::kNearQuotaPercent) ||
        (given_quota != 0 && given_quota != reading.gauges.quota);
    const bool alarmed = !databases_.raised(Alarm::Kind::NoSpace).empty();
    if (alarmed || now - reading.time >= (tight ? kUrgentInterval : kSlowInterval))
      reading = {pool.client(target, kTimeout).gauges().value_or(reading.gauges), now};
    databases_.databases.push_back({.member = status.member_id,
                                    .size = status.db_size,
                                    .in_use = status.db_size_in_use,
                                    .quota = reading.gauges.quota,
                                    .revision = status.revision,
                                    .compact_revision = reading.gauges.compact_revision});
  }
  // One that has been away may be back with another quota.
  readings_ = std::move(readings);
}

// Older samples are kept further apart, so a few dozen span a month.
void Prober::note_revision(std::int64_t revision, Time now) {
  std::vector<plan::RevisionSample>& samples = databases_.samples;
  if (!samples.empty() && samples.back().revision >= revision) return;
  samples.push_back({now, revision});
  for (std::size_t index = samples.size() - 1; index >= 2; --index)
    if (samples[index].time - samples[index - 2].time < (now - samples[index].time) / 4)
      samples.erase(samples.begin() + static_cast<std::ptrdiff_t>(index) - 1);
}

bool Prober::comparison_is_due(const std::vector<Member>& members, Time now) const {
  // Releases differ in how they hash.
  const auto differs = [&](const Member& member) { return member.status.version != members.front().status.version; };
  if (members.size() < 2 || !offers(members.front(), api::Feature::Hashes) || std::ranges::any_of(members, differs))
    return false;
  if (comparison_failed_) return now - compared_ >= (frozen() ? kUrgentInterval : kSlowInterval);
  const bool has_newcomer = std::ranges::any_of(members, [&](const Member& member) {
    return !std::ranges::contains(databases_.fingerprints, member.status.member_id, &plan::Fingerprint::member);
  });
  const bool equal = plan::all_equal(databases_.fingerprints);
  if (has_newcomer || (!equal && plan::all_equal(databases_.earlier_fingerprints)))
    return now - compared_ >= kUrgentInterval;
  return now - compared_ >= (equal ? kComparisonInterval : kSlowInterval);
}

// Under the CORRUPT alarm nothing is written, so there even a difference in revision is a difference in data.
void Prober::compare(const etcd::Pool& pool, const std::vector<Member>& members) {
  const auto revision_of = [](const Member& member) { return member.status.revision; };
  const std::int64_t revision = frozen() ? 0 : revision_of(std::ranges::min(members, {}, revision_of));
  auto hashes = hashes_at(pool, members, revision);
  // An idle cluster may be compacted up to its last revision, and etcd hashes that one only as "the newest".
  if (failed_with(hashes, Code::Expired)) hashes = hashes_at(pool, members, 0);

  comparison_failed_ = true;
  if (!hashes) return;
  std::vector<plan::Fingerprint> fingerprints;
  for (const auto& [member, hash] : std::views::zip(members, *hashes)) {
    const etcd::Hash& first = hashes->front();
    if (!frozen() && (hash.revision != first.revision || hash.compact_revision != first.compact_revision)) return;
    fingerprints.push_back({member.status.member_id,
                            stable_hash(std::format("{} {} {}", hash.value, hash.revision, hash.compact_revision))});
  }
  comparison_failed_ = false;
  databases_.earlier_fingerprints = std::exchange(databases_.fingerprints, std::move(fingerprints));
}

Result<> perform(const etcd::Client& client, const plan::Operation& operation) {
  using Kind = plan::Operation::Kind;
  if (operation.kind == Kind::MoveLeader) return client.move_leader(operation.replacement);
  if (operation.kind == Kind::Disarm) {
    const bool no_space = operation.alarm.kind == Alarm::Kind::NoSpace;
    return client.disarm({operation.alarm.member, no_space ? etcd::Alarm::Kind::NoSpace : etcd::Alarm::Kind::Corrupt});
  }
  const Result<> compacted = client.compact(operation.revision);
  // An earlier attempt has done it, or it goes on by itself.
  return !compacted && (compacted.error().code == Code::Expired || compacted.error().timed_out) ? Result<>()
                                                                                                : compacted;
}

Result<> perform(const etcd::Client& client, const plan::Defragment& /*permitted*/) {
  const Result<> result = client.defragment();
  return !result && result.error().timed_out ? Result<>() : result;
}

void export_databases(Metrics& metrics, const Metrics::Labels& cluster, const plan::DatabaseStatus& databases,
                      const std::vector<api::MemberDetails>& members) {
  for (const auto& [name, field] :
       {std::pair(kSize, &plan::Database::size), {kInUse, &plan::Database::in_use}, {kQuota, &plan::Database::quota}}) {
    Metrics::Values values;
    for (const api::MemberDetails& member : members) {
      const plan::Database* database = databases.database(member.id);
      if (database != nullptr && database->*field != 0)
        values[{{"member", member.name}}] = static_cast<double>(database->*field);
    }
    metrics.set_all(name, cluster, values);
  }
  Metrics::Values alarms;
  alarms[{{"alarm", "NOSPACE"}}] = databases.raised(Alarm::Kind::NoSpace).empty() ? 0 : 1;
  alarms[{{"alarm", "CORRUPT"}}] = databases.raised(Alarm::Kind::Corrupt).empty() ? 0 : 1;
  metrics.set_all(kAlarm, cluster, alarms);
}

}  // namespace etcdop::controller
