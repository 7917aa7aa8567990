#include "backup/series.h"

#include <algorithm>

#include "base/text.h"

namespace etcdop::backup {
namespace {

constexpr Duration kMostClockSkew = 5min;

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

// "<cluster ID>" for one that was replaced, and "<cluster ID>@<revision>" for a seed, with commas between.
std::string text_of(const std::vector<protocol::Ancestor>& ancestors) {
  std::vector<std::string> parts;
  parts.reserve(ancestors.size());
  for (const auto& [cluster_id, revision] : ancestors)
    parts.push_back(to_hex(cluster_id) + (revision ? "@" + std::to_string(*revision) : ""));
  return join(parts, ",");
}

std::vector<protocol::Ancestor> ancestors_in(const std::string& text) {
  std::vector<protocol::Ancestor> ancestors;
  for (const std::string& part : split(text, ',')) {
    const std::size_t at = part.find('@');
    const auto id = parse_hex(part.substr(0, at));
    if (id && at == std::string::npos)
      ancestors.push_back({*id});
    else if (id)
      ancestors.push_back({*id, parse_integer(part.substr(at + 1)).value_or(0)});
  }
  return ancestors;
}

bool is_past_of(const Entry& entry, const Entry& newest) {
  // Nothing tells us the past of an etcd that is not ours, but it is likely the one that the legacy operator backed up.
  if (entry.lineage.cluster_id == 0 && newest.lineage.owner.empty()) return entry.revision <= newest.revision;
  return newest.lineage.continues(entry.lineage, entry.revision);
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

store::Labels labels_for(const Description& description) {
  const protocol::Lineage& lineage = description.lineage;
  store::Labels labels{{"etcdclusterid", to_hex(lineage.cluster_id)},
                       {"etcdname", lineage.name},
                       {"etcdowner", lineage.owner},
                       {"etcdancestors", text_of(lineage.ancestors)},
                       {"etcdrevision", std::to_string(description.revision)},
                       {"etcdminor", std::to_string(description.minor)},
                       {"etcdbackup", description.backup},
                       {"etcdauth", description.auth}};
  std::erase_if(labels, [](const auto& one) { return one.second.empty(); });
  return labels;
}

Description description_in(const store::Labels& labels) {
  return {{parse_hex(label(labels, "etcdclusterid")).value_or(0), label(labels, "etcdname"), label(labels, "etcdowner"),
           ancestors_in(label(labels, "etcdancestors"))},
          parse_integer(label(labels, "etcdrevision")).value_or(0),
          static_cast<int>(parse_integer(label(labels, "etcdminor")).value_or(0)),
          label(labels, "etcdbackup"),
          label(labels, "etcdauth")};
}

// Our clusters get a new ID with each restore, so their revisions only rise. Another etcd may be restored under its old
// ID, and then only the clock can tell, where it is not plainly wrong.
bool precedes(const Entry& one, const Entry& other, Time now) {
  const auto rank = [&](const Entry& entry) {
    const bool by_clock = entry.lineage.owner.empty() && entry.time <= now + kMostClockSkew;
    return std::tuple(!entry.lineage.owner.empty(), by_clock ? entry.time : Time{}, entry.revision, entry.time);
  };
  return rank(one) < rank(other);
}

std::vector<std::string> expired(const std::vector<Entry>& entries, const api::Retention& retention,
                                 const Entry& newest, const std::vector<std::string>& others) {
  const protocol::Lineage& own = newest.lineage;
  std::vector<Entry> older = entries;
  std::erase_if(older, [&](const Entry& entry) {
    return entry.key == newest.key || !is_past_of(entry, newest) || std::ranges::contains(others, entry.backup);
  });
  // Earlier epochs come first, whatever the clocks say. So does a history that its cluster has been taken back from.
  std::ranges::stable_sort(older, {}, [&](const Entry& entry) {
    const bool is_current = entry.lineage.cluster_id == own.cluster_id && entry.revision <= newest.revision;
    return is_current ? entry.revision : -1;
  });
  // An epoch that was not replaced may go on elsewhere, or have been the last of its line. And one of ours is behind
  // its own snapshot only if it runs on older volumes.
  const auto must_stay = [&](const Entry& entry) {
    const bool is_own = entry.lineage.cluster_id == own.cluster_id;
    return (is_own ? !own.owner.empty() && entry.revision > newest.revision : !own.replaced(entry.lineage)) &&
           std::ranges::none_of(entries, [&](const Entry& other) {
             return other.lineage.cluster_id == entry.lineage.cluster_id && precedes(entry, other, newest.time);
           });
  };
  std::int64_t excess = retention.max_count > 0 ? std::ssize(older) + 1 - retention.max_count : 0;
  std::vector<std::string> keys;
  for (const Entry& entry : older) {
    const bool is_old = retention.max_age > 0s && entry.time < newest.time - retention.max_age;
    if ((excess > 0 || is_old) && !must_stay(entry)) keys.push_back(entry.key);
    --excess;
  }
  return keys;
}

}  // namespace etcdop::backup
