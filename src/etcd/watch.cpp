// A watch, as whole revisions in order, however etcd cuts up its responses.

#include "etcd/watch.h"

#include <algorithm>
#include <format>

#include "etcd/call.h"
#include "etcd/errors.h"

namespace etcdop::etcd {

// One response can hold a thousand revisions of any size. From 3.3 etcd can cut it into fragments, but in a time that
// is quadratic in the number of changes: a minute for the deletion of 100,000 keys. So that is asked for only after a
// response has been too large, and until the watch has caught up.
Result<> Client::watch(const KeyRange& keys, std::int64_t revision,
                       const std::function<Result<>(const ChangeBatch&)>& receive, const std::stop_token& stop,
                       Duration gather) const {
  const Client limited = connections_->largest_message() == kLargestWholeWatchResponse
                             ? *this
                             : Pool(1, kLargestWholeWatchResponse).client(target_, timeout_);
  std::int64_t passed_on = 0;
  for (bool in_fragments = false;; in_fragments = !in_fragments) {
    std::stop_source turn;
    const std::stop_callback relay(stop, [&] { turn.request_stop(); });
    const std::int64_t known = passed_on;
    const auto pass_on = [&](const ChangeBatch& batch) -> Result<> {
      if (revision == 0) revision = batch.revision + 1;
      if (batch.changes.empty()) return receive(batch);
      revision = passed_on = batch.changes.back().item.mod_revision;
      if (in_fragments && passed_on > known && passed_on >= batch.revision) turn.request_stop();
      if (batch.changes.front().item.mod_revision > known) return receive(batch);
      ChangeBatch rest = batch;
      std::erase_if(rest.changes, [&](const Change& change) { return change.item.mod_revision <= known; });
      return rest.changes.empty() ? Result<>() : receive(rest);
    };
    const Client client = in_fragments ? Pool(1).client(target_, timeout_) : limited;
    const Result<> ended = client.watch_once(keys, revision, in_fragments, pass_on, turn.get_token(), gather);
    // gRPC refuses it by its header, and then does not always say why it has cancelled the call.
    const std::string why = ended ? "" : ended.error().message;
    const bool is_too_large = !in_fragments && (why.contains("larger than max") || why.ends_with("CANCELLED"));
    if (!is_too_large && (!ended || stop.stop_requested())) return ended;
  }
}

Result<> Client::watch_once(const KeyRange& keys, std::int64_t revision, bool in_fragments,
                            const std::function<Result<>(const ChangeBatch&)>& receive, const std::stop_token& stop,
                            Duration gather) const {
  wire::WatchRequest request;
  request.mutable_create()->set_key(keys.key);
  request.mutable_create()->set_range_end(keys.end);
  request.mutable_create()->set_start_revision(revision);
  request.mutable_create()->set_progress_notify(true);
  request.mutable_create()->set_fragment(in_fragments);

  std::vector<Change> unfinished;  // the last revision of a fragment, which the next may go on with
  Result<> received;
  const auto unwrap = [&](const std::string& bytes) -> Result<> {
    wire::WatchResponse response;
    RETURN_IF_ERROR(Call::decode(bytes, response));
    // Before 3.3 `canceled` is not set along with this.
    if (response.compact_revision() != 0) {
      return fail(Code::Expired,
                  std::format("the history before revision {} is compacted", response.compact_revision()));
    }
    if (response.canceled())
      return fail(classify(response.cancel_reason(), Code::Unavailable), "cancelled: " + response.cancel_reason());
    ChangeBatch batch{.cluster_id = response.header().cluster_id(),
                      .revision = response.header().revision(),
                      .changes = std::exchange(unfinished, {})};
    for (const auto& event : response.events()) batch.changes.push_back({event.is_delete(), item_of(event.kv())});
    if (response.fragment() && !batch.changes.empty()) {
      const auto last = std::ranges::lower_bound(batch.changes, batch.changes.back().item.mod_revision, {},
                                                 [](const Change& change) { return change.item.mod_revision; });
      unfinished.assign(std::move_iterator(last), std::move_iterator(batch.changes.end()));
      batch.changes.erase(last, batch.changes.end());
    }
    return received = receive(batch);
  };
  Exchange exchange{.method = "Watch/Watch",
                    .request = request.SerializeAsString(),
                    .receive = unwrap,
                    .is_stream = true,
                    .is_watch = true,
                    .stop = stop,
                    .gather = gather};
  const auto result = Call(*this).run(std::move(exchange));
  RETURN_IF_ERROR(received);
  if (stop.stop_requested()) return {};
  RETURN_IF_ERROR(result);
  return fail(Code::Unavailable, "etcd ended the watch");
}

}  // namespace etcdop::etcd
