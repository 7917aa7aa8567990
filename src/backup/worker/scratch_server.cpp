#include "backup/worker/scratch_server.h"

#include <fcntl.h>

#include <format>
#include <future>

#include "backup/worker/key_stream.h"
#include "backup/worker/replayer.h"
#include "backup/worker/scratch_etcd.h"
#include "backup/worker/scratch_leases.h"
#include "base/text.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

using protocol::Outcome;
using protocol::RestoreChannel;

// The operator gives up on a pod sooner.
constexpr Duration kLongestWaitForWorker = 5min;
constexpr std::size_t kLongestToken = 256;
constexpr std::size_t kAnswerPiece = 1 << 20;

Result<std::string> hash_keys(const etcd::Client& client, const std::stop_token& stop) {
  pki::Sha256 hash;
  KeyStream keys(etcd::KeyRange::all(), [&](const etcd::KeyRange& rest, std::int64_t limit) {
    return client.range(rest, {.limit = limit, .serializable = true});
  });
  for (; !stop.stop_requested(); keys.pop()) {
    const etcd::KeyValue* item = TRY(keys.front());
    if (item == nullptr) return pki::hex_encode(hash.so_far());
    hash.add(std::format("{} {} {} {} {} {} ", item->key.size(), item->value.size(), item->create_revision,
                         item->mod_revision, item->version, item->lease));
    hash.add(item->key);
    hash.add(item->value);
  }
  return fail(Code::Unavailable, "cancelled");
}

class ScratchServer {
 public:
  // False if the caller was not our worker.
  bool serve(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hashes) {
    auto channel = RestoreChannel::accept(std::move(socket), identity, kScratchGreeting);
    std::string token;
    const auto take = [&](std::string_view bytes) {
      token += bytes;
      return token.size() <= kLongestToken ? Result<>() : fail(Code::Invalid, "that is no token");
    };
    if (!channel || !channel->receive(take) || !std::ranges::contains(split(token_hashes, ','), pki::sha256_hex(token)))
      return false;
    while (answer(*channel)) {
    }
    return true;
  }

 private:
  Result<> answer(RestoreChannel& channel) {
    const std::string verb = TRY(receive_message(channel));
    if (verb == verb::kSave) return save(channel);
    const std::string argument = TRY(receive_message(channel));
    auto running = std::async(std::launch::async, [&] { return run(verb, argument); });
    // That also shows when the worker has gone.
    while (running.wait_for(500ms) == std::future_status::timeout)
      if (!send_message(channel, encode(protocol::Progress{}))) stop_.request_stop();
    const Result<Outcome> outcome = running.get();
    RETURN_IF_ERROR(send_message(channel, encode(outcome)));
    if (verb != verb::kSend || !outcome) return {};
    RETURN_IF_ERROR(snapshot_([&](std::string_view bytes) { return channel.send(bytes); }));
    return channel.finish();
  }

  // After a failure the rest is read all the same, so that the worker gets to hear the cause.
  Result<> save(RestoreChannel& channel) {
    replayer_.reset();
    leases_.reset();
    client_.reset();
    stop_ = {};
    etcd_.reset();
    etcd_ = std::make_unique<ScratchEtcd>(stop_.get_token());
    snapshot_ = etcd_->saved();
    std::optional<Result<>> received;
    const Result<> saved = etcd_->save([&](const Sink& sink) {
      Result<> written;
      received = channel.receive([&](std::string_view bytes) {
        if (written) written = sink(bytes);
        return Result<>();
      });
      return written;
    });
    if (!received) received = channel.receive([](std::string_view) { return Result<>(); });
    RETURN_IF_ERROR(*received);
    return send_message(channel, encode(saved.transform([] { return Outcome{}; })));
  }

  Result<Outcome> run(const std::string& verb, const std::string& argument) {
    if (verb == verb::kAnswer) return add_to_answer(argument);
    if (verb == verb::kSend && snapshot_) return Outcome{};
    if (!etcd_) return fail(Code::NotFound, "the scratch pod has no snapshot");
    if (verb == verb::kStart) client_.emplace(TRY(etcd_->start(static_cast<int>(parse_integer(argument).value_or(0)))));
    if (!client_) return fail(Code::Internal, "the scratch etcd does not run");
    if (verb == verb::kSetAside) {
      replayer_.reset();
      snapshot_ = nullptr;
      aside_ = std::move(etcd_);
      aside_client_ = std::exchange(client_, std::nullopt);
      return Outcome{};
    }
    return use_etcd(verb, argument).transform_error([&](const Error& error) { return etcd_->explain(error); });
  }

  Result<Outcome> use_etcd(const std::string& verb, const std::string& argument) {
    if (verb == verb::kReplay) return replay(TRY(decode_segment(argument)));
    if (verb == verb::kFinish) return finish();
    if (verb == verb::kRead) return read_page(TRY(decode_page_request(argument)));
    Outcome outcome{.revision = TRY(client_->status()).revision};
    if (verb == verb::kHash) outcome.sha256 = TRY(hash_keys(*client_, stop_.get_token()));
    if (verb != verb::kCount) return outcome;
    const auto page = TRY(client_->range(etcd::KeyRange::all(), {.count_only = true}));
    outcome.verified = {.revision = page.revision, .keys = page.count};
    return outcome;
  }

  Result<Outcome> replay(Segment segment) {
    if (!replayer_) {
      replayer_.emplace(*client_, TRY(client_->status()).revision);
      leases_.emplace(*client_, etcd_->leases());
    }
    std::erase_if(segment.revisions, [&](const Revision& one) { return one.number <= replayer_->revision(); });
    for (const Revision& revision : segment.revisions) {
      if (stop_.stop_requested()) return fail(Code::Unavailable, "cancelled");
      for (const etcd::Change& change : revision.changes)
        RETURN_IF_ERROR(leases_->provide(change.item.lease, revision.number, segment.lifetimes));
    }
    RETURN_IF_ERROR(replayer_->apply(std::move(segment.revisions), etcd_->peer_port()));
    for (const LeaseUpdate& update : segment.lease_updates) leases_->apply(update);
    RETURN_IF_ERROR(replayer_->confirm());
    return Outcome{.revision = replayer_->revision()};
  }

  Result<Outcome> finish() {
    replayer_.reset();
    client_.reset();
    snapshot_ = TRY(etcd_->finish(leases_ ? leases_->lifetimes() : etcd_->leases()));
    return {};
  }

  Result<Outcome> read_page(const PageRequest& request) {
    const std::optional<etcd::Client>& client = request.is_set_aside ? aside_client_ : client_;
    if (!client) return fail(Code::Unavailable, "the scratch pod has been replaced");
    LeasedPage read{TRY(client->range(request.keys, {.limit = request.limit, .serializable = true}))};
    for (const etcd::KeyValue& item : read.page.items)
      if (const auto lease = etcd_->leases().find(item.lease); lease != etcd_->leases().end())
        read.lifetimes.insert(*lease);
    return Outcome{.page = encode(read)};
  }

  Result<Outcome> add_to_answer(std::string_view lines) {
    std::error_code ignored;  // opening reports it
    if (!answer_)
      answer_ = FileDescriptor(
          open(std::filesystem::temp_directory_path(ignored).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (!answer_) return fail(Code::Internal, system_error("making a file for the answer").message);
    RETURN_IF_ERROR(answer_.write_all(lines));
    answer_size_ += lines.size();
    snapshot_ = [this](const Sink& sink) -> Result<> {
      for (std::size_t offset = 0; offset < answer_size_; offset += kAnswerPiece)
        RETURN_IF_ERROR(answer_.read_at(offset, std::min(kAnswerPiece, answer_size_ - offset)).and_then(sink));
      return {};
    };
    return {};
  }

  std::stop_source stop_;
  std::unique_ptr<ScratchEtcd> etcd_;
  std::unique_ptr<ScratchEtcd> aside_;
  FileDescriptor answer_;
  std::size_t answer_size_ = 0;
  Source snapshot_;
  std::optional<etcd::Client> client_;
  std::optional<etcd::Client> aside_client_;
  std::optional<ScratchLeases> leases_;
  std::optional<Replayer> replayer_;
};

}  // namespace

void serve_scratch(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hashes) {
  ScratchServer().serve(std::move(socket), identity, token_hashes);
}

Result<> run_scratch_pod(const pki::KeyPair& identity, const std::string& token_hashes, bool holds, int port) {
  const FileDescriptor listener = TRY(protocol::listen_on(port));
  std::stop_source abandoned;
  const std::jthread timer([&](const std::stop_token& stop) {
    if (!holds && pause_for(kLongestWaitForWorker, stop)) abandoned.request_stop();
  });
  ScratchServer server;
  while (auto caller = protocol::next_caller(listener, abandoned.get_token()))
    if (server.serve(std::move(*caller), identity, token_hashes) && !holds) return {};
  return fail(Code::Unavailable, "no worker has come");
}

}  // namespace etcdop::backup
