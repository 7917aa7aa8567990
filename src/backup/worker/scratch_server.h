#pragma once

#include "backup/scratch_link.h"

// What runs in a scratch pod: it takes a snapshot and segments from a worker, and replays them in a ScratchEtcd.
namespace etcdop::backup {

// Returns when the worker has gone. `token_hashes` has commas between them.
void serve_scratch(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hashes);

// The main process of a pod. It ends with its worker, or if none comes. One that `holds` a snapshot or an answer never
// does.
Result<> run_scratch_pod(const pki::KeyPair& identity, const std::string& token_hashes, bool holds,
                         int port = protocol::kRestorePort);

}  // namespace etcdop::backup
