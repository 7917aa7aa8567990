#pragma once

#include "backup/worker/scratch.h"
#include "protocol/answer.h"

namespace etcdop::backup {

inline constexpr std::int64_t kLargestAnswer = 512 << 20;

// Writes the answer to a query into its scratch pod, a piece at a time.
class Answer {
 public:
  explicit Answer(Scratch& scratch) : scratch_(scratch) {}

  Result<> add(const KeyChange& change);
  Result<> finish(const AnswerSummary& summary);

 private:
  Scratch& scratch_;
  std::string lines_;
  std::int64_t size_ = 0;
};

// Each prepares `scratch` before it adds to the answer.
Result<AnswerSummary> write_history(const Work& work, const Query& job, Scratch& scratch, Answer& answer);
Result<AnswerSummary> write_diff(const Work& work, const Query& job, Scratch& scratch, Answer& answer);

}  // namespace etcdop::backup
