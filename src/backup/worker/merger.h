#pragma once

#include "backup/segment.h"

namespace etcdop::backup {

// Gathers the small segments that have been stored, so that one object can take their place.
class Merger {
 public:
  struct Run {
    Segment segment;
    std::int64_t last = 0;  // the revision that the log is at after it
    Time complete_to;
    std::vector<std::string> keys;  // of its parts
  };

  // Whether `next` can be added. If not, the run has to be taken first.
  [[nodiscard]] bool has_room_for(const Segment& next) const;
  void add(Segment next, std::int64_t last, Time complete_to, std::string key);
  Run take();

 private:
  Run run_;
  std::int64_t weight_ = 0;
};

}  // namespace etcdop::backup
