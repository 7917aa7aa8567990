#pragma once

#include <string>
#include <vector>

#include "store/store.h"

// The layers between a snapshot and a stored object. Each wraps a stream, and works in constant memory.
// docs/backup.md describes the formats.
namespace etcdop::backup {

using store::Sink;
using store::Source;

// `bytes` must outlive it.
inline Source stream_of(std::string_view bytes) {
  return [bytes](const Sink& sink) { return sink(bytes); };
}

// The first encrypts, and any may decrypt.
using Keys = std::vector<std::string>;
// From an encryptionSecret: `key`, then older ones under names such as `key-2025`.
Result<Keys> read_keys(const store::Secret& secret);

// One standard zstd frame.
Source compressed(Source plain);
// What is not a zstd frame passes unchanged.
Source decompressed(Source frame);

Source encrypted(Source plain, std::string key);
// Passes on only bytes that are authentic, and succeeds only if all were there.
Source decrypted(Source sealed, Keys keys);

// Undoes whichever layers an object has. Given keys, it refuses an object that is not encrypted, since anyone who can
// write to the bucket could have made that.
Source decoded(Source object, const Keys& keys);

}  // namespace etcdop::backup
