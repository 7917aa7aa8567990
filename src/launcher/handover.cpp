#include "launcher/handover.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/setup.h"
#include "pki/encoding.h"
#include "protocol/restore_channel.h"

namespace etcdop::launcher {
namespace {

constexpr off_t kPiece = off_t{1} << 20;

// bbolt never overwrites a page that its two meta pages lead to, so the copy is whole if they have not changed.
// Without a quorum etcd has nothing to write, and need not be stopped.
Result<> send_snapshot(const std::filesystem::path& database, protocol::RestoreChannel& channel,
                       const std::stop_token& stop) {
  const FileDescriptor file(open(database.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail(system_error(database.native()));
  const off_t meta_size = 2 * sysconf(_SC_PAGESIZE);
  const auto meta = TRY(file.read_at(0, meta_size));
  const off_t size = lseek(file.get(), 0, SEEK_END);

  pki::Sha256 hash;
  for (off_t offset = 0; offset < size; offset += kPiece) {
    if (stop.stop_requested()) return fail(Code::Unavailable, "it is no longer wanted");
    const auto piece = TRY(file.read_at(offset, std::min(kPiece, size - offset)));
    hash.add(piece);
    RETURN_IF_ERROR(channel.send(piece));
  }
  if (file.read_at(0, meta_size).value_or("") != meta) return fail(Code::Conflict, "etcd wrote to it meanwhile");
  RETURN_IF_ERROR(channel.send(hash.so_far()));
  return channel.finish();
}

}  // namespace

HandoverServer::HandoverServer(protocol::HandoverConfig order, std::filesystem::path database, int port)
    : order_(std::move(order)),
      database_(std::move(database)),
      port_(port),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void HandoverServer::serve(const std::stop_token& stop) const {
  const auto listener = protocol::listen_on(port_);
  if (!listener) return say("cannot hand over the database: " + listener.error().message);
  while (auto caller = protocol::next_caller(*listener, stop)) {
    auto channel = protocol::RestoreChannel::offer(std::move(*caller), order_.fingerprint, order_.token);
    if (!channel) continue;
    const std::stop_callback interrupt(stop, [&] { channel->interrupt(); });
    const auto sent = send_snapshot(database_, *channel, stop);
    say(sent ? "handed the database over to the operator" : "cannot hand over the database: " + sent.error().message);
  }
}

}  // namespace etcdop::launcher
