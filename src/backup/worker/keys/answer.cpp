#include "backup/worker/keys/answer.h"

namespace etcdop::backup {

Result<> Answer::add(const KeyChange& change) {
  constexpr std::size_t kPiece = 1 << 20;
  lines_.append(encode(change)).push_back('\n');
  if (lines_.size() < kPiece) return {};
  size_ += std::ssize(lines_);
  if (size_ > kLargestAnswer)
    return fail(Code::Unsupported,
                "the answer takes over 512 MiB, which is the limit; ask about fewer keys or less time");
  return scratch_.add_to_answer(std::exchange(lines_, ""));
}

Result<> Answer::finish(const AnswerSummary& summary) {
  return scratch_.add_to_answer(lines_ + encode(summary) + "\n");
}

Result<Outcome> answer(const Work& work, const Query& job) {
  Scratch scratch(work, api::Phase::Reading);
  Answer lines(scratch);
  RETURN_IF_ERROR(lines.finish(TRY((job.is_diff ? write_diff : write_history)(work, job, scratch, lines))));
  return {};
}

}  // namespace etcdop::backup
