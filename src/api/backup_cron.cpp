#include "api/backup_cron.h"

#include <map>
#include <sstream>
#include <vector>

#include "base/text.h"

namespace etcdop::api {
namespace {

struct Range {
  std::string_view what;
  int least;
  int most;
  std::string_view names;  // three letters each, from `least` on
};

std::optional<std::int64_t> parse_value(const std::string& text, const Range& range) {
  for (std::size_t index = 0; 3 * index < range.names.size(); ++index)
    if (range.names.substr(3 * index, 3) == text) return range.least + index;
  return parse_integer(text);
}

Result<std::bitset<60>> parse_field(const std::string& text, const Range& range) {
  std::bitset<60> field;
  for (const std::string& item : split(text, ',')) {
    const std::size_t slash = item.find('/');
    const std::string span = item.substr(0, slash);
    const std::size_t dash = span.find('-');
    const bool all = span == "*" || span == "?";
    const auto step = slash == std::string::npos ? 1 : parse_integer(item.substr(slash + 1));
    const auto first = all ? range.least : parse_value(span.substr(0, dash), range);
    auto last = all || slash != std::string::npos ? range.most : first;
    if (dash != std::string::npos) last = parse_value(span.substr(dash + 1), range);
    if (!step || !first || !last || *step < 1 || *step > 60 || *first < range.least || *last > range.most ||
        *first > *last) {
      return fail(Code::Invalid, "\"" + item + "\" is not valid for the " + std::string(range.what) + ", from " +
                                     std::to_string(range.least) + " to " + std::to_string(range.most));
    }
    for (auto value = *first; value <= *last; value += *step) field.set(value);
  }
  return field;
}

}  // namespace

Result<Cron> Cron::parse(std::string_view text) {
  static const std::map<std::string, std::string> words{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
  const std::string lower = lower_case(trim(text));
  std::istringstream input(words.contains(lower) ? words.at(lower) : lower);
  std::vector<std::string> parts;
  for (std::string part; input >> part;) parts.push_back(part);
  if (parts.size() != 5) {
    return fail(Code::Invalid,
                "must have five fields (minute, hour, day, month, weekday; in UTC), as in \"0 3 * * *\"");
  }
  Cron cron;
  cron.text_ = join(parts, " ");
  const std::vector<std::pair<Field*, Range>> fields{
      {&cron.minutes_, {"minute", 0, 59}},
      {&cron.hours_, {"hour", 0, 23}},
      {&cron.days_, {"day", 1, 31}},
      {&cron.months_, {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"}},
      {&cron.weekdays_, {"weekday", 0, 7, "sunmontuewedthufrisat"}}};
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const auto field = TRY(parse_field(parts[index], fields[index].second));
    *fields[index].first = field;
  }
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  const auto restricted = [](const std::string& part) { return part != "*" && part != "?" && part != "*/1"; };
  cron.either_day_ = restricted(parts[2]) && restricted(parts[4]);
  if (!cron.search(Time{})) return fail(Code::Invalid, "names a day that never comes");
  return cron;
}

std::optional<Time> Cron::search(Time time) const {
  using namespace std::chrono;
  // Leap days can be eight years apart.
  for (sys_days day = floor<days>(time), end = day + days(9 * 366); day < end; day += days(1)) {
    const year_month_day date(day);
    const bool by_date = days_[static_cast<unsigned>(date.day())];
    const bool by_weekday = weekdays_[weekday(day).c_encoding()];
    if (!months_[static_cast<unsigned>(date.month())]) continue;
    if (either_day_ ? !by_date && !by_weekday : !by_date || !by_weekday) continue;
    for (int minute = 0; minute < 24 * 60; ++minute) {
      const Time candidate = day + minutes(minute);
      if (hours_[minute / 60] && minutes_[minute % 60] && candidate > time) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace etcdop::api
