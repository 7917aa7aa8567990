#include "plan/model/databases.h"

#include <algorithm>

namespace etcdop::plan {
namespace {

// Minutes for etcd's largest recommended database, on a slow disk.
constexpr Duration kLongestDefragmentation = 30min;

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

}  // namespace etcdop::plan
