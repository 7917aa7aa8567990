#include "backup/series.h"

#include <algorithm>

#include "base/text.h"

namespace etcdop::backup {
namespace {

std::optional<Entry> parse_entry(const std::string& series, const store::Object& object) {
  const std::string& key = object.key;
  constexpr std::size_t kTimeSize = std::string_view("2019-02-27-13:05:09").size();
  const std::size_t start = series.size() + 2;
  if (key.size() < start + 2 + kTimeSize) return std::nullopt;
  std::string stamp = key.substr(key.size() - kTimeSize) + "Z";
  stamp[10] = 'T';
  const auto time = parse_time(stamp);
  const auto revision = parse_integer(key.substr(start, key.size() - kTimeSize - 1 - start));
  if (!time || !revision || *revision < 0 || entry_key(series, *revision, *time) != key) return std::nullopt;
  return Entry{key, *revision, *time, object.size};
}

std::string label(const store::Labels& labels, const std::string& name) {
  return labels.contains(name) ? labels.at(name) : "";
}

}  // namespace

std::string entry_key(const std::string& series, std::int64_t revision, Time time) {
  std::string stamp = format_time(time);
  stamp.pop_back();
  std::ranges::replace(stamp, 'T', '-');
  return series + "_v" + std::to_string(revision) + "_" + stamp;
}

std::vector<Entry> entries_of(const std::string& series, const std::vector<store::Object>& objects) {
  std::vector<Entry> entries;
  for (const store::Object& object : objects)
    if (auto entry = parse_entry(series, object)) entries.push_back(std::move(*entry));
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.time, entry.revision); });
  return entries;
}

bool Origin::related_to(const Origin& other) const {
  return (known() && cluster_id == other.cluster_id) || (!owner.empty() && owner == other.owner);
}

store::Labels labels_for(const Origin& origin, std::int64_t revision, int minor) {
  store::Labels labels{{"etcdclusterid", origin.cluster_id},
                       {"etcdrevision", std::to_string(revision)},
                       {"etcdminor", std::to_string(minor)}};
  if (!origin.owner.empty()) labels["etcdowner"] = origin.owner;
  return labels;
}

Origin origin_in(const store::Labels& labels) { return {label(labels, "etcdclusterid"), label(labels, "etcdowner")}; }

std::optional<std::int64_t> revision_in(const store::Labels& labels) {
  return parse_integer(label(labels, "etcdrevision"));
}

int minor_in(const store::Labels& labels) {
  return static_cast<int>(parse_integer(label(labels, "etcdminor")).value_or(0));
}

Result<std::vector<std::string>> expired(const std::vector<Entry>& entries, const api::Retention& retention,
                                         const Entry& newest, const Origin& origin,
                                         const std::function<Result<Origin>(const std::string& key)>& origin_of) {
  // A wrong clock may have left names that sort after `newest`, so that one is set apart.
  std::vector<Entry> older = entries;
  std::erase_if(older, [&](const Entry& entry) { return entry.key == newest.key; });
  std::int64_t count =
      retention.max_count > 0 ? std::max<std::int64_t>(0, std::ssize(older) + 1 - retention.max_count) : 0;
  while (retention.max_age > 0s && count < std::ssize(older) && older[count].time < newest.time - retention.max_age)
    ++count;
  std::vector<std::string> keys;
  if (count == 0) return keys;
  // From the oldest that stays, backwards: the first seen of each unrelated cluster stays too.
  std::vector<Origin> seen{origin};
  for (std::int64_t index = std::min(count, std::ssize(older) - 1); index >= 0; --index) {
    const auto found = origin_of(older[index].key);
    if (failed_with(found, Code::NotFound)) continue;
    RETURN_IF_ERROR(found);
    const bool last_of_its_cluster =
        found->known() && std::ranges::none_of(seen, [&](const Origin& other) { return found->related_to(other); });
    if (found->known()) seen.push_back(*found);
    if (index < count && !last_of_its_cluster) keys.push_back(older[index].key);
  }
  std::ranges::reverse(keys);
  return keys;
}

}  // namespace etcdop::backup
