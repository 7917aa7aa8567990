// Copies the data of a member that has lost its quorum.

#include "backup/snapshot.h"
#include "backup/worker/work.h"
#include "etcd/client.h"
#include "protocol/restore_channel.h"

namespace etcdop::backup {
namespace {

constexpr Duration kRescueStallTimeout = 20s;

Result<> from_launcher(const Rescue& job, const Sink& sink) {
  const HandoverClient& handover = *job.handover;
  auto socket = TRY(dial(job.survivor.address, handover.port));
  auto channel = TRY(RestoreChannel::accept(std::move(socket), {handover.certificate, handover.key}, handover.token));
  return channel.receive(sink);
}

}  // namespace

Result<Outcome> rescue(const Work& work, const Rescue& job) {
  const Task& task = work.task;
  const etcd::Pool pool;
  std::string head;
  const auto is_too_large = [&] { return job.most_bytes && size_by_head(head) > *job.most_bytes; };
  const Source survivor = [&](const Sink& sink) {
    const auto relay = [&](std::string_view bytes) -> Result<> {
      head.append(bytes.substr(0, kHeadSize - head.size()));
      return is_too_large() ? fail(Code::Invalid, "it is too large") : sink(bytes);
    };
    return job.handover ? from_launcher(job, relay)
                        : pool.client(job.survivor).snapshot(relay, kRescueStallTimeout, work.stop);
  };
  Digest digest;
  Contents contents;
  Source stream = work.metered(inspected(checked(survivor, digest), contents), api::Phase::Rescuing);
  if (!task.location.keys.empty()) stream = encrypted(std::move(stream), task.location.keys.front());
  if (task.location.creates_bucket) (void)work.store.create_bucket();  // if it matters, storing fails too
  const Result<> stored = work.store.put(task.location.key, {}, stream);
  if (is_too_large()) return Outcome{.size = size_by_head(head)};
  RETURN_IF_ERROR(stored);
  return Outcome{
      .key = task.location.key, .sha256 = digest.sha256, .revision = contents.revision, .minor = contents.minor};
}

}  // namespace etcdop::backup
