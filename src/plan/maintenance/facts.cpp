#include "plan/maintenance/facts.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace etcdop::plan {
namespace {

// Minutes for etcd's largest recommended database, on a slow disk.
constexpr Duration kLongestDefragmentation = 30min;

std::uint64_t member_at(const Json& json) { return parse_hex(string_at(json, {"member"})).value_or(0); }
Time time_at(const Json& json) { return parse_time(string_at(json, {"time"})).value_or(Time{}); }

}  // namespace

const Database* DatabaseStatus::database(std::uint64_t member) const {
  const auto found = std::ranges::find(databases, member, &Database::member);
  return found == databases.end() ? nullptr : &*found;
}

std::vector<Alarm> DatabaseStatus::raised(Alarm::Kind kind) const {
  std::vector<Alarm> found = alarms;
  std::erase_if(found, [&](const Alarm& alarm) { return alarm.kind != kind; });
  return found;
}

const Defragmentation* MaintenanceLog::last_of(std::uint64_t member) const {
  const auto found = std::ranges::find(defragmentations, member, &Defragmentation::member);
  return found == defragmentations.end() ? nullptr : &*found;
}

bool MaintenanceLog::excuses(std::uint64_t member, Time now) const {
  const Defragmentation* last = last_of(member);
  return last != nullptr && last->size_after == 0 && now - last->started < kLongestDefragmentation;
}

Json write_log(const MaintenanceLog& log) {
  Json json = Json::object();
  for (const Defragmentation& last : log.defragmentations) {
    json["defragmentations"].push_back({{"member", to_hex(last.member)},
                                        {"time", format_time(last.started)},
                                        {"sizeBefore", last.size_before},
                                        {"sizeAfter", last.size_after},
                                        {"wasteAfter", last.waste_after},
                                        {"compactRevision", last.compact_revision},
                                        {"futile", last.futile}});
  }
  if (log.compacted_to != 0)
    json["compacted"] = {{"revision", log.compacted_to}, {"time", format_time(log.compacted_at)}};
  if (log.expelled_at != Time{})
    json["expelled"] = {{"member", to_hex(log.expelled)}, {"time", format_time(log.expelled_at)}};
  return json;
}

MaintenanceLog read_log(const Json& json) {
  MaintenanceLog log{.compacted_to = integer_at(json, {"compacted", "revision"}),
                     .compacted_at = time_at(at(json, {"compacted"})),
                     .expelled = member_at(at(json, {"expelled"})),
                     .expelled_at = time_at(at(json, {"expelled"}))};
  for (const Json& last : at(json, {"defragmentations"})) {
    log.defragmentations.push_back({.member = member_at(last),
                                    .started = time_at(last),
                                    .size_before = integer_at(last, {"sizeBefore"}),
                                    .size_after = integer_at(last, {"sizeAfter"}),
                                    .waste_after = integer_at(last, {"wasteAfter"}),
                                    .compact_revision = integer_at(last, {"compactRevision"}),
                                    .futile = static_cast<int>(integer_at(last, {"futile"}))});
  }
  return log;
}

}  // namespace etcdop::plan
