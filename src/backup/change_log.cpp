#include "backup/change_log.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "base/text.h"

namespace etcdop::backup {
namespace {

// So that names sort as their numbers do.
std::string padded(std::int64_t number) { return std::format("{:019}", number); }
std::string stamp(Time time) { return std::to_string(time.time_since_epoch().count()); }

// A malformed name parses as other numbers. We detect that by formatting them again and comparing.
std::int64_t number_in(std::string_view text) {
  return std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, INT64_MAX / 2);
}
Time time_in(std::string_view text) { return Time(Duration(number_in(text))); }

// Empty for a key that a store has listed although it is not under `prefix`.
std::string rest_after(const std::string& prefix, const std::string& key) {
  return key.starts_with(prefix) ? key.substr(prefix.size()) : "";
}

}  // namespace

std::uint64_t Timeline::cluster_id() const { return parse_hex(name.substr(name.rfind('-') + 1)).value_or(0); }

const Base* Timeline::oldest_present() const {
  const auto found = std::ranges::find_if(bases, &Base::present);
  return found == bases.end() ? nullptr : &*found;
}

std::string LogNames::folder(const std::string& timeline, std::int64_t first) const {
  return folders(timeline) + padded(first) + "/";
}

std::string LogNames::key_of(const Base& base) const {
  return std::format("{}{}_{}_{}_{}_{}{}", index(), base.version, base.timeline, padded(base.folder), base.revision,
                     stamp(base.time), base.snapshot.substr(series_.size()));
}

std::optional<Base> LogNames::parse_base(const std::string& key) const {
  const std::vector<std::string> parts = split(rest_after(index(), key), '_');
  if (parts.size() != 7) return std::nullopt;
  const Base base{parts[1],
                  number_in(parts[2]),
                  number_in(parts[3]),
                  time_in(parts[4]),
                  series_ + "_" + parts[5] + "_" + parts[6],
                  true,
                  static_cast<int>(number_in(parts[0]))};
  return key_of(base) == key && !base.timeline.contains('/') ? std::optional(base) : std::nullopt;
}

std::string LogNames::replayed_key(std::int64_t revision, Time now) const {
  return std::format("{}{}_v{}", replayed(), stamp(now), revision);
}

std::optional<Time> LogNames::replayed_at(const std::string& key) const {
  const std::vector<std::string> parts = split(rest_after(replayed(), key), '_');
  if (parts.size() != 2 || parts[1].empty()) return std::nullopt;
  const Time time = time_in(parts[0]);
  return replayed_key(number_in(parts[1].substr(1)), time) == key ? std::optional(time) : std::nullopt;
}

Result<std::vector<Timeline>> LogNames::timelines(const std::vector<store::Object>& index,
                                                  const std::vector<Entry>& snapshots) const {
  std::set<std::string> stored;
  for (const Entry& entry : snapshots) stored.insert(entry.key);
  std::map<std::string, std::vector<Base>> by_name;
  for (const store::Object& object : index) {
    const std::string name = rest_after(this->index(), object.key);
    if (number_in(name.substr(0, name.find('_'))) > kLayoutVersion)
      return fail(Code::Unsupported, object.key + " is part of a change log that needs a newer etcd-operator");
    if (auto base = parse_base(object.key)) {
      base->present = stored.contains(base->snapshot);
      by_name[base->timeline].push_back(*base);
    }
  }
  std::vector<Timeline> timelines;
  for (auto& [name, bases] : by_name) {
    std::ranges::sort(bases, {}, [](const Base& base) { return std::tuple(base.folder, base.revision, base.time); });
    timelines.push_back({name, std::move(bases)});
  }
  return timelines;
}

std::string next_timeline(const std::vector<Timeline>& existing, std::uint64_t cluster_id, Time now) {
  const std::string last = existing.empty() ? "" : existing.back().name;
  return std::format("{:09}-{}-{}", number_in(last.substr(0, last.find('-'))) + 1, stamp(now), to_hex(cluster_id));
}

std::string segment_key(const std::string& folder, const Span& span) {
  return std::format("{}{}-{}-{}{}", folder, padded(span.first), span.last, stamp(span.time),
                     span.complete_to ? "-" + stamp(*span.complete_to) : "");
}

std::string segment_prefix(const std::string& folder, std::int64_t first) { return folder + padded(first) + "-"; }

std::string segment_pattern(const std::string& folder, std::int64_t first, std::int64_t last) {
  return std::format("{}* (revisions {} to {})", segment_prefix(folder, first), first, last);
}

std::vector<Span> spans_of(const std::string& folder, const std::vector<store::Object>& objects) {
  std::vector<Span> spans;
  for (const auto& [key, size] : objects) {
    const std::vector<std::string> parts = split(rest_after(folder, key), '-');
    if (parts.size() != 3 && parts.size() != 4) continue;
    Span span{key, number_in(parts[0]), number_in(parts[1]), time_in(parts[2]), size};
    if (parts.size() == 4) span.complete_to = time_in(parts[3]);
    if (span.first <= span.last + 1 && segment_key(folder, span) == key) spans.push_back(span);
  }
  std::ranges::sort(spans, {}, [](const Span& span) {
    // Of those with the same revisions, the one that has been merged from the others comes first.
    const Duration time = span.time.time_since_epoch();
    return std::tuple(span.first, !span.has_only_leases(), -span.last, span.has_only_leases() ? time : -time);
  });
  return spans;
}

bool ReplayCost::calls_for_snapshot(std::int64_t database_size) const {
  return segments >= std::max<std::int64_t>(600, database_size >> 18) ||
         revisions >= std::max<std::int64_t>(10'000, database_size >> 12) ||
         bytes >= std::max<std::int64_t>(32 << 20, database_size / 2);
}

}  // namespace etcdop::backup
