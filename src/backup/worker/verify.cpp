// A restore on trial, into a scratch etcd.

#include <format>

#include "backup/worker/replay_plan.h"
#include "backup/worker/scratch.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

using Clock = std::chrono::steady_clock;

constexpr api::Phase kVerifying = api::Phase::Verifying;
constexpr std::int64_t kKeysAtOnce = 16;  // of up to 1.5 MiB each
constexpr std::int64_t kMostKeysAtOnce = 16'384;
constexpr std::size_t kBytesAtOnce = 4 << 20;

struct Served {
  api::Verification verification;
  std::string hash;  // of every key, with its value, revisions and lease
};

Result<std::string> hash_keys(const Work& work, const etcd::Client& client) {
  pki::Sha256 hash;
  etcd::KeyRange rest = etcd::KeyRange::all();
  for (std::int64_t limit = kKeysAtOnce; !work.stop.stop_requested();) {
    work.report({kVerifying});
    const etcd::Page page = TRY(client.range(rest, {.limit = limit, .serializable = true}));
    std::size_t bytes = 0;
    for (const etcd::KeyValue& item : page.items) {
      hash.add(std::format("{} {} {} {} {} {} ", item.key.size(), item.value.size(), item.create_revision,
                           item.mod_revision, item.version, item.lease));
      hash.add(item.key);
      hash.add(item.value);
      bytes += item.value.size();
    }
    if (!page.more) return hash.so_far();
    rest.key = page.items.back().key + '\0';
    // etcd counts the whole range for each page, so small pages of small keys would take quadratic time.
    limit = bytes < kBytesAtOnce ? std::min(limit * 2, kMostKeysAtOnce) : std::max(limit / 2, kKeysAtOnce);
  }
  return fail(Code::Unavailable, "cancelled");
}

// Starts etcd on what `scratch` has loaded, for a restore that was begun at `started`.
Result<Served> serve(const Work& work, Scratch& scratch, const Outcome& loaded, Clock::time_point started) {
  const auto client = TRY(scratch.start(work, kVerifying));
  const auto page = TRY(client.range(etcd::KeyRange::all(), {.count_only = true}));
  if (page.revision < loaded.revision)
    return fail(Code::Corrupt, std::format("restored, it serves revision {}, not {}", page.revision, loaded.revision));
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(Clock::now() - started);
  Served served{{std::chrono::floor<std::chrono::seconds>(wall_time()), page.revision, page.count, seconds.count()}};
  if (work.task.follow() != nullptr) served.hash = TRY(hash_keys(work, client));
  return served;
}

Result<Served> restore_snapshot(const Work& work, const Outcome& stored) {
  const auto started = Clock::now();
  Scratch scratch;
  const auto fetched = TRY(scratch.load(work, stored.key, kVerifying));
  if (fetched.sha256 != stored.sha256) return fail(Code::Corrupt, "the store returns other bytes than it was given");
  return serve(work, scratch, fetched, started);
}

// The same revision, from the snapshot before `stored` and the log. No value if the log begins with `stored`.
Result<std::optional<Served>> replay_log(const Work& work, const Outcome& stored) {
  Task task{work.task.location, Inspect{{stored.revision}}};
  task.location.requester = Requester::of_epoch(stored.cluster_id);
  const Work replay{task, work.store, work.report, work.stop};
  const Catalog catalog = TRY(read_catalog(replay)).of_epoch(stored.cluster_id);
  if (catalog.timelines.empty() || std::ranges::count(catalog.timelines.back().bases, true, &Base::present) < 2)
    return std::nullopt;
  const auto started = Clock::now();
  Scratch scratch;
  const auto keep = [&](const Source& snapshot, std::optional<std::int64_t>) {
    return scratch.save(snapshot).transform([] { return std::string(); });
  };
  const Outcome replayed = TRY(recreate(replay, keep, {stored.key}));
  RETURN_IF_ERROR(scratch.choose_tools(replayed.minor));
  return serve(work, scratch, replayed, started);
}

}  // namespace

Result<api::Verification> verify(const Work& work, const Outcome& stored) {
  const Served source = TRY(restore_snapshot(work, stored));
  if (work.task.follow() == nullptr) return source.verification;
  const auto replayed = TRY(during("replaying the change log", replay_log(work, stored)));
  if (replayed && replayed->hash != source.hash) {
    return fail(Code::Corrupt,
                std::format("replayed to revision {}, the change log gives other keys than etcd had", stored.revision));
  }
  return replayed.value_or(source).verification;
}

}  // namespace etcdop::backup
