#include "backup/worker/scratch.h"

#include "backup/worker/scratch_etcd.h"
#include "backup/worker/scratch_server.h"

namespace etcdop::backup {
namespace {

// Segments may be compressed, and etcd keeps each change in its log and in its database.
constexpr std::int64_t kLogExpansion = 4;

}  // namespace

Result<> Scratch::prepare(std::int64_t database_bytes, std::int64_t log_bytes) {
  const std::int64_t bytes = std::max<std::int64_t>(1, database_bytes + (kLogExpansion * log_bytes));
  // What a pod asks Kubernetes for has some slack, and a new one would take longer.
  if (link_ && !link_->is_broken() && bytes <= room_ + (room_ / 2) + (16 << 20)) return {};
  disconnect();
  room_ = bytes;
  if (!work_.task.has_scratch_pods) {
    link_.emplace(TRY(ScratchLink::to_thread(serve_scratch, work_.stop)));
    return {};
  }
  const ScratchPod pod = TRY(work_.requests->borrow_pod(bytes, work_.stop, [this] { work_.report({phase_}); }));
  link_.emplace(TRY(ScratchLink::to_pod(pod, work_.stop)));
  return {};
}

void Scratch::disconnect() {
  link_.reset();
  if (std::exchange(room_, 0) > 0 && work_.task.has_scratch_pods) work_.requests->give_back_pod();
}

Result<Outcome> Scratch::ask(const char* verb, std::string_view argument) {
  return link_->ask(verb, argument, [this] { work_.report({phase_}); });
}

Result<Outcome> Scratch::load(const std::string& key) {
  Outcome fetched;
  RETURN_IF_ERROR(save([&](const Sink& sink) {
    return fetch(work_, key, phase_, sink).transform([&](Outcome outcome) { fetched = std::move(outcome); });
  }));
  RETURN_IF_ERROR(tools_to_open(fetched.minor));
  return fetched;
}

Result<std::int64_t> Scratch::start(int minor) { return TRY(ask(verb::kStart, std::to_string(minor))).revision; }
Result<std::int64_t> Scratch::replay(const Segment& segment) {
  return TRY(ask(verb::kReplay, encode(segment))).revision;
}
Result<api::Verification> Scratch::count_keys() { return *TRY(ask(verb::kCount)).verified; }
Result<std::string> Scratch::hash_keys() { return TRY(ask(verb::kHash)).sha256; }

KeyStream Scratch::keys(etcd::KeyRange range, bool set_aside) {
  return {std::move(range), [this, set_aside](const etcd::KeyRange& rest, std::int64_t limit) -> Result<etcd::Page> {
            work_.report({phase_});
            const Outcome outcome = TRY(ask(verb::kRead, encode(PageRequest{rest, limit, set_aside})));
            LeasedPage read = TRY(decode_page(outcome.page));
            lifetimes_.merge(read.lifetimes);
            return std::move(read.page);
          }};
}

Result<Source> Scratch::finish() {
  RETURN_IF_ERROR(ask(verb::kFinish));
  return Source([this](const Sink& sink) { return link_->fetch(sink); });
}

}  // namespace etcdop::backup
