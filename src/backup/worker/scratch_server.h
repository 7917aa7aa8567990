#pragma once

#include "protocol/restore_channel.h"
#include "protocol/worker.h"

// What runs in a scratch pod: it takes a snapshot and segments from a worker, and replays them in a ScratchEtcd.
//
// The two take turns at sending messages. After the token, the worker sends a verb and then its argument. The server
// sends progress while it works, and then an outcome.
namespace etcdop::backup {

namespace verb {
inline constexpr char kSave[] = "save";      // a snapshot, in place of all that it had
inline constexpr char kStart[] = "start";    // the snapshot's minor
inline constexpr char kReplay[] = "replay";  // a segment
inline constexpr char kCount[] = "count";    // the outcome has `verified`
inline constexpr char kHash[] = "hash";      // of every key, with its value, revisions and lease
inline constexpr char kFinish[] = "finish";  // stops etcd, and makes a snapshot of its data
inline constexpr char kSend[] = "send";      // after the outcome: that snapshot, or else the one that was saved
}  // namespace verb

inline constexpr char kScratchGreeting[] = "scratch";

Result<> send_message(protocol::RestoreChannel& channel, std::string_view message);
Result<std::string> receive_message(protocol::RestoreChannel& channel);

// Returns when the worker has gone.
void serve_scratch(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hash);

// The main process of a pod. It ends with its worker, or if none comes. One that `holds` a snapshot never does.
Result<> run_scratch_pod(const pki::KeyPair& identity, const std::string& token_hash, bool holds,
                         int port = protocol::kRestorePort);

}  // namespace etcdop::backup
