#include "kube/watcher.h"

#include <set>

#include "base/contain.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/decode.h"
#include "kube/transport.h"

namespace etcdop::kube {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

Watcher::Watcher(Client client, Options options, Handlers handlers)
    : client_(std::move(client)),
      options_(std::move(options)),
      handlers_(std::move(handlers)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watcher::run(const std::stop_token& stop) {
  // Rounds in a row that ended at once, with or without an error: no kind of answer may make us spin.
  int short_rounds = 0;
  while (true) {
    const auto started = Clock::now();
    const Result<> result = follow(stop);
    if (stop.stop_requested()) return;

    short_rounds = Clock::now() - started > options_.longest_retry ? 0 : short_rounds + 1;
    Duration delay = short_rounds == 0 ? 0ms : backoff(short_rounds, options_.first_retry, options_.longest_retry);
    if (!result) {
      // Events may have been lost, or the server may have come back with an older history.
      version_.clear();
      const Code code = result.error().code;
      if (code == Code::Forbidden || code == Code::NotFound) delay = options_.refused_retry;
      if (code == Code::NotFound) delay = options_.missing_retry.value_or(delay);
      if (code != Code::Expired && handlers_.failed) handlers_.failed(result.error());
    }
    if (!pause_for(delay, stop)) return;
  }
}

// A change to the set of namespaces ends the round, and the next one lists again.
Result<> Watcher::follow(const std::stop_token& stop) {
  if (namespaces_changed_.stop_requested()) version_.clear();
  if (options_.namespaces != nullptr && version_.empty()) namespaces_changed_ = options_.namespaces->until_changed();
  std::stop_source round;
  const auto end_round = [&] { round.request_stop(); };
  const std::stop_callback on_stop(stop, end_round);
  const std::stop_callback on_change(namespaces_changed_, end_round);

  const Client client = client_.with_stop(round.get_token());
  Result<> result = version_.empty() ? list(client) : Result<>();
  if (result) result = watch(client);
  return round.stop_requested() ? Result<>() : result;
}

Result<> Watcher::list(const Client& client) {
  std::set<Key> listed;
  const auto version = TRY(client.list(options_.resource, options_.ns, options_.selector, [&](const Json& item) {
    if (admits(item)) listed.insert(observe(item));
  }));
  std::vector<Key> gone;
  for (const auto& entry : seen_)
    if (!listed.contains(entry.first)) gone.push_back(entry.first);
  for (const Key& key : gone) forget(key);
  version_ = version;
  has_synced_ = true;
  if (handlers_.synced) handlers_.synced();
  return {};
}

Result<> Watcher::watch(const Client& client) {
  // The server ends the watch before we would call it stalled, so that a quiet one resumes without a list.
  const auto lifetime = std::chrono::ceil<std::chrono::seconds>(options_.stall_timeout * 4 / 5);
  std::string path =
      with_query(options_.resource.path(options_.ns), {{"watch", "true"},
                                                       {"allowWatchBookmarks", "true"},
                                                       {"resourceVersion", version_},
                                                       {"timeoutSeconds", std::to_string(lifetime.count())},
                                                       {"labelSelector", options_.selector.labels},
                                                       {"fieldSelector", options_.selector.fields}});
  return client.stream(std::move(path), options_.stall_timeout,
                       [this](std::string_view line) { return handle_event(line); });
}

Result<> Watcher::handle_event(std::string_view line) {
  if (trim(line).empty()) return {};
  const auto [type, object] = decode_event(line);
  if (type == "ERROR") return fail(api_error(integer_at(object, {"code"}), to_text(object)));
  if (type == "ADDED" || type == "MODIFIED") {
    if (admits(object)) observe(object);
  } else if (type == "DELETED") {
    forget({string_at(object, {"metadata", "namespace"}), string_at(object, {"metadata", "name"})});
  } else if (type != "BOOKMARK") {
    return fail(Code::Unavailable, "the API server sent something other than a watch event");
  }
  version_ = string_at(object, {"metadata", "resourceVersion"});
  return {};
}

bool Watcher::admits(const Json& object) const {
  return options_.namespaces == nullptr || options_.namespaces->contains(string_at(object, {"metadata", "namespace"}));
}

Watcher::Key Watcher::observe(const Json& object) {
  const Json& metadata = at(object, {"metadata"});
  Key key{string_at(metadata, {"namespace"}), string_at(metadata, {"name"})};
  Seen now{.uid = string_at(metadata, {"uid"}), .version = string_at(metadata, {"resourceVersion"})};
  if (const auto before = seen_.find(key); before != seen_.end()) {
    if (before->second.uid != now.uid)
      forget(key);
    else if (before->second.version == now.version)
      return key;
  }
  seen_[key] = std::move(now);
  if (!handlers_.changed) return key;
  if (const Result<> handled = contain([&] { handlers_.changed(object); }); !handled)
    log::error("cannot read an object", {{"object", key.first + "/" + key.second}, {"error", handled.error().message}});
  return key;
}

void Watcher::forget(const Key& key) {
  const auto entry = seen_.extract(key);
  if (entry && handlers_.deleted) handlers_.deleted(key.first, key.second, entry.mapped().uid);
}

}  // namespace etcdop::kube
