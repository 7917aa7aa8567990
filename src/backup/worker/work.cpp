#include "backup/worker/work.h"

#include <fcntl.h>
#include <unistd.h>

#include "backup/series.h"
#include "backup/snapshot.h"
#include "launcher/restore_channel.h"

namespace etcdop::backup {
namespace {

Result<std::vector<Entry>> list_series(const Work& work) {
  const std::string& series = work.task.location.key;
  return work.store.list(series + "_v").transform([&](const auto& objects) { return entries_of(series, objects); });
}

// Adds what the object's name and labels say.
Result<Outcome> described(const Work& work, Outcome outcome) {
  const auto labels = work.store.labels(outcome.key);
  RETURN_IF_ERROR(labels);
  outcome.cluster_id = origin_in(*labels).cluster_id;
  if (outcome.revision == 0) outcome.revision = revision_in(*labels).value_or(0);
  for (const Entry& entry : entries_of(work.task.location.key, {{outcome.key}})) outcome.time = entry.time;
  return outcome;
}

Result<Outcome> survey(const Work& work) {
  const Location& location = work.task.location;
  const auto entries = list_series(work);
  if (failed_with(entries, Code::NotFound) && location.creates_bucket) return Outcome{};
  RETURN_IF_ERROR(entries);
  if (!location.is_series && !location.key.ends_with('/')) {
    auto single = described(work, {.key = location.key});
    if (!failed_with(single, Code::NotFound)) return single;
  }
  if (entries->empty()) return Outcome{};
  const Entry& newest = entries->back();
  return described(
      work, {.key = newest.key, .size = newest.size, .revision = newest.revision, .oldest = entries->front().time});
}

// One download serves all. A founder that fails is left for the next try, and does not hold up the others.
Result<Outcome> deliver(const Work& work) {
  std::map<std::string, launcher::SeedChannel> channels;
  Error problem{Code::Invalid, "there is nobody to send the snapshot to"};
  const auto failed = [&](const std::string& name, const auto& result) {
    if (!result) problem = {Code::Unavailable, "sending the snapshot to " + name + ": " + result.error().message};
    return !result;
  };
  const auto on_each = [&](const auto& step) -> Result<> {
    for (auto entry = channels.begin(); entry != channels.end();) {
      entry = failed(entry->first, step(entry->second)) ? channels.erase(entry) : std::next(entry);
    }
    return channels.empty() ? fail(problem) : Result<>();
  };
  for (const auto& [name, address, port, fingerprint] : work.task.receivers) {
    auto channel = launcher::SeedChannel::offer(address, port, fingerprint, work.task.sha256);
    if (!failed(name, channel)) channels.emplace(name, std::move(*channel));
  }
  if (channels.empty()) return fail(problem);
  auto outcome = fetch(work, work.task.location.key, "Transferring", [&](std::string_view bytes) {
    return on_each([&](launcher::SeedChannel& channel) { return channel.send(bytes); });
  });
  RETURN_IF_ERROR(outcome);
  if (outcome->sha256 != work.task.sha256) {
    return fail(Code::Corrupt, "the object has been replaced since it was verified");
  }
  RETURN_IF_ERROR(on_each([](launcher::SeedChannel& channel) { return channel.finish(); }));
  return channels.size() == work.task.receivers.size() ? outcome : fail(problem);
}

}  // namespace

Source Work::metered(Source source, std::string phase, std::int64_t total) const {
  return [this, source = std::move(source), phase = std::move(phase), total](const Sink& sink) {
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

Result<std::string> find_object(const Work& work) {
  const Location& location = work.task.location;
  const auto exact = location.key.ends_with('/') ? fail(Code::NotFound, "there is no snapshot under " + location.key)
                                                 : work.store.labels(location.key);
  if (exact && !location.is_series) return location.key;
  const auto entries = list_series(work);
  if (entries && !entries->empty()) return entries->back().key;
  if (!entries && (exact || entries.error().code == Code::Unavailable)) return fail(entries.error());
  return exact.transform([&](const store::Labels&) { return location.key; });
}

Result<Outcome> fetch(const Work& work, const std::string& key, const std::string& phase, const Sink& sink) {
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
  return Outcome{.key = key,
                 .size = stored_size,
                 .sha256 = digest.sha256,
                 .revision = contents.revision,
                 .etcd_version = contents.cluster_version};
}

Result<Outcome> fetch_to_file(const Work& work, const std::string& key, const std::string& phase,
                              const std::filesystem::path& file) {
  std::string draft = file.native() + ".XXXXXX";
  const FileDescriptor output(mkostemp(draft.data(), O_CLOEXEC));
  if (!output) return fail(system_error(file.native()));
  auto outcome = fetch(work, key, phase, [&](std::string_view bytes) { return output.write_all(bytes); });
  if (outcome && (fsync(output.get()) != 0 || rename(draft.c_str(), file.c_str()) != 0)) {
    outcome = fail(system_error(file.native()));
  }
  if (!outcome) unlink(draft.c_str());
  return outcome;
}

Result<Outcome> perform(const Task& task, const Reporter& report, const std::stop_token& stop) {
  RETURN_IF_ERROR(store::check_key(task.location.key));
  const auto store = store::open(task.location.store);
  RETURN_IF_ERROR(store);
  const Work work{task, **store, report, stop};
  switch (task.kind) {
    case Task::Kind::Survey:
      return survey(work);
    case Task::Kind::Backup:
      return take_snapshot(work);
    case Task::Kind::Rescue:
      return rescue(work);
    case Task::Kind::Deliver:
      return deliver(work);
    case Task::Kind::Inspect:
      break;
  }
  return find_object(work).and_then([&](const std::string& key) {
    return fetch(work, key, "Verifying", [](std::string_view) { return Result<>(); })
        .and_then([&](const Outcome& outcome) { return described(work, outcome); })
        .transform_error([&](const Error& error) { return error.during(task.location.store.bucket + "/" + key); });
  });
}

}  // namespace etcdop::backup
