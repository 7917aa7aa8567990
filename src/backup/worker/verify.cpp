#include "backup/worker/scratch.h"

namespace etcdop::backup {

Result<> verify(const Work& work, const Outcome& stored) {
  Scratch scratch;
  const auto fetched = TRY(scratch.load(work, stored.key, api::Phase::Verifying));
  if (fetched.sha256 != stored.sha256) return fail(Code::Corrupt, "the store returns other bytes than it was given");
  const auto status = TRY(scratch.start(work, api::Phase::Verifying).and_then(&etcd::Client::status));
  if (status.revision >= fetched.revision) return {};
  return fail(Code::Corrupt, "restored, it serves revision " + std::to_string(status.revision) + ", not " +
                                 std::to_string(fetched.revision));
}

}  // namespace etcdop::backup
