#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace etcdop::api {

// A schedule as a Kubernetes CronJob reads it, in UTC: five fields, or a word such as @daily.
class Cron {
 public:
  static Result<Cron> parse(std::string_view text);

  // The first time that matches and is later than `time`.
  [[nodiscard]] Time next_after(Time time) const { return *search(time); }

  [[nodiscard]] const std::string& text() const { return text_; }

  bool operator==(const Cron&) const = default;

 private:
  using Field = std::bitset<60>;

  [[nodiscard]] std::optional<Time> search(Time time) const;

  std::string text_;
  Field minutes_, hours_, days_, months_, weekdays_;
  bool either_day_ = false;  // when both day fields are restricted, one match is enough
};

}  // namespace etcdop::api
