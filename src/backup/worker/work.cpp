#include "backup/worker/work.h"

#include <format>
#include <ranges>

#include "backup/scratch_link.h"
#include "backup/snapshot.h"
#include "backup/worker/bucket_owner.h"
#include "backup/worker/replay_plan.h"
#include "base/overloaded.h"
#include "base/parallel.h"
#include "protocol/restore_channel.h"

namespace etcdop::backup {
namespace {

// A store that has lost all that was reported must not pass for one that never held anything.
Result<Outcome> nothing_at(const Location& location) {
  if (location.reported_revision <= kEmptyRevision) return Outcome{};
  return fail(Code::Corrupt, std::format("{}/{} is missing, although the EtcdBackup has stored revision {} there",
                                         location.store.bucket, location.key, location.reported_revision));
}

Result<Outcome> survey(const Work& work, const Survey& job) {
  const Location& location = work.task.location;
  auto plan = plan_replay(work);
  if (plan ? plan->snapshot.empty() : plan.error().code == Code::NotFound && location.creates_bucket)
    return nothing_at(location);
  RETURN_IF_ERROR(plan);
  if (job.opens) {
    RETURN_IF_ERROR(during(plan->snapshot, peek(work, plan->snapshot)));
    // Credentials that cannot list have to do without the size.
    for (const store::Object& object : work.store.list(plan->snapshot).value_or(std::vector<store::Object>()))
      if (object.key == plan->snapshot) plan->snapshot_size = object.size;
  }
  return Outcome{.key = plan->snapshot,
                 .size = plan->snapshot_size,
                 .revision = plan->revision,
                 .cluster_id = plan->cluster_id,
                 .time = plan->time,
                 .complete_to = plan->complete_to(plan->revision),
                 .oldest = plan->oldest,
                 .damage = plan->gap};
}

// A replayed state is stored, so that any process can deliver the very same bytes later.
Result<Outcome> inspect(const Work& work) {
  return recreate(work, [&](const Source& snapshot, std::optional<std::int64_t> replayed) -> Result<std::string> {
    if (!replayed) return snapshot([](std::string_view) { return Result<>(); }).transform([] { return std::string(); });
    std::string key = LogNames(work.task.location.key).replayed_key(*replayed, wall_time());
    RETURN_IF_ERROR(
        during("storing the replayed state", work.store.put(key, {}, work.packed(snapshot, /*compress=*/true))));
    (void)prune_replayed(work);  // the backup's own retention tries too
    return key;
  });
}

// One download serves all. An initial member that fails is left for the next try, and does not hold up the others.
Result<Outcome> deliver(const Work& work, const Deliver& job) {
  std::map<std::string, RestoreChannel> channels;
  Error problem{Code::Invalid, "there is nobody to send the snapshot to"};
  const auto failed = [&](const std::string& name, const auto& result) {
    if (!result) problem = {Code::Unavailable, "sending the snapshot to " + name + ": " + result.error().message};
    return !result;
  };
  const auto on_each = [&](const auto& step) -> Result<> {
    for (auto entry = channels.begin(); entry != channels.end();)
      entry = failed(entry->first, step(entry->second)) ? channels.erase(entry) : std::next(entry);
    return channels.empty() ? fail(problem) : Result<>();
  };
  for (const auto& [name, address, port, fingerprint] : job.receivers) {
    auto channel = RestoreChannel::offer(address, port, fingerprint, job.sha256);
    if (!failed(name, channel)) channels.emplace(name, std::move(*channel));
  }
  if (channels.empty()) return fail(problem);
  auto outcome = fetch(work, work.task.location.key, api::Phase::Transferring, [&](std::string_view bytes) {
    return on_each([&](RestoreChannel& channel) { return channel.send(bytes); });
  });
  RETURN_IF_ERROR(outcome);
  if (outcome->sha256 != job.sha256) return fail(Code::Corrupt, "the object has been replaced since it was verified");
  RETURN_IF_ERROR(on_each([](RestoreChannel& channel) { return channel.finish(); }));
  return channels.size() == job.receivers.size() ? outcome : fail(problem);
}

}  // namespace

Source Work::metered(Source source, api::Phase phase, std::int64_t total) const {
  return [this, source = std::move(source), phase, total](const Sink& sink) {
    Progress progress{phase, 0, total};
    report(progress);
    auto reported = std::chrono::steady_clock::now();
    return source([&](std::string_view bytes) -> Result<> {
      if (stop.stop_requested()) return fail(Code::Unavailable, "cancelled");
      progress.bytes += std::ssize(bytes);
      if (const auto now = std::chrono::steady_clock::now(); now - reported >= 1s) {
        reported = now;
        report(progress);
      }
      return sink(bytes);
    });
  };
}

Source Work::packed(Source plain, bool compress) const {
  if (compress) plain = compressed(std::move(plain));
  return task.location.keys.empty() ? plain : encrypted(std::move(plain), task.location.keys.front());
}

Result<std::unique_ptr<store::Store>> open_store(const store::Config& config) {
  const bool is_directory = config.provider == store::Provider::Folder && config.bucket.empty();
  return is_directory ? store::open_directory(config.endpoint) : store::open(config);
}

Result<Outcome> fetch(const Work& work, const std::string& key, api::Phase phase, const Sink& sink) {
  std::int64_t stored_size = 0;
  const Source object = [&](const Sink& next) {
    return work.store.get(key, [&](std::string_view bytes) {
      stored_size += std::ssize(bytes);
      return next(bytes);
    });
  };
  Digest digest;
  Contents contents;
  const Source plain = work.metered(decoded(object, work.task.location.keys), phase);
  RETURN_IF_ERROR(inspected(checked(plain, digest), contents)(sink));
  return Outcome{
      .key = key, .size = stored_size, .sha256 = digest.sha256, .revision = contents.revision, .minor = contents.minor};
}

Result<std::int64_t> peek(const Work& work, const std::string& key) {
  std::string head;
  const Source object = [&](const Sink& sink) { return work.store.get(key, sink); };
  const auto read = decoded(object, work.task.location.keys)([&](std::string_view bytes) -> Result<> {
    head.append(bytes.substr(0, kHeadSize - head.size()));
    return head.size() == kHeadSize ? fail(Code::Internal, "that is enough") : Result<>();
  });
  if (head.size() == kHeadSize) return size_by_head(head);
  return fail(read ? Error{Code::Corrupt, "the snapshot is truncated"} : read.error());
}

Result<> side_by_side(const Work& work, std::size_t count,
                      const std::function<Result<>(store::Store&, std::size_t)>& use) {
  constexpr std::size_t kMostStores = 16;
  constexpr std::size_t kCallsPerStore = 32;  // below which a connection costs more than it saves
  const std::size_t threads = std::clamp<std::size_t>(count / kCallsPerStore, 1, kMostStores);
  const auto use_share = [&](store::Store& store, std::size_t first) -> Result<> {
    for (std::size_t index = first; index < count; index += threads) RETURN_IF_ERROR(use(store, index));
    return {};
  };
  if (threads == 1) return use_share(work.store, 0);
  const auto with_own_store = [&](std::size_t first) -> Result<> {
    return use_share(*TRY(open_store(work.task.location.store)), first);
  };
  for (const Result<>& used : in_parallel(std::ranges::to<std::vector>(std::views::iota(0UZ, threads)), with_own_store))
    RETURN_IF_ERROR(used);
  return {};
}

Result<Outcome> perform(const Task& task, const Reporter& report, const std::stop_token& stop, Requests& requests) {
  const Location& location = task.location;
  if (const auto* job = std::get_if<Mirror>(&task.job); job != nullptr && !job->source.empty())
    return mirror_cluster(*job, report, stop);
  RETURN_IF_ERROR(store::check_key(location.key));
  const auto store = location.holder ? open_holder(*location.holder, stop) : TRY(store::open(location.store));
  RETURN_IF_ERROR(check_bucket_owner(*store, task));
  const Work work{task, *store, report, stop, &requests};
  const auto back_up = [&](const Backup&) {
    auto outcome = store_snapshot(work).transform([](const StoredSnapshot& stored) { return stored.outcome; });
    if (outcome) prove_and_prune(work, *outcome);
    return outcome;
  };
  return std::visit(
      Overloaded{back_up, [&](const Survey& job) { return survey(work, job); },
                 [&](const Follow&) { return Result<Outcome>(fail(follow(work))); },
                 [&](const Inspect&) { return inspect(work); }, [&](const Deliver& job) { return deliver(work, job); },
                 [&](const Rescue& job) { return rescue(work, job); },
                 [&](const FindSeed& job) { return find_seed(work, job); },
                 [&](const Mirror& job) { return mirror_store(work, job); },
                 [&](const Query& job) { return answer(work, job); },
                 [&](const RewriteKeys& job) { return rewrite_keys(work, job); },
                 [&](const Remove&) { return store->remove(location.key).transform([] { return Outcome{}; }); }},
      task.job);
}

}  // namespace etcdop::backup
