#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "store/config.h"

namespace etcdop::store {

// Takes a stream piece by piece. Its error ends the stream, and is returned by whatever was feeding it.
using Sink = std::function<Result<>(std::string_view bytes)>;
// Writes a whole stream to a sink.
using Source = std::function<Result<>(const Sink& sink)>;

// An object's metadata. Names are lower-case letters and values plain ASCII, which every provider keeps as they are.
using Labels = std::map<std::string, std::string>;

struct Object {
  std::string key;
  std::int64_t size = 0;

  bool operator==(const Object&) const = default;
};

// One bucket, for one thread. Memory use does not depend on an object's size. Failures:
//   NotFound                     of the object, or of the bucket: the message says which
//   Unauthenticated, Forbidden   the credentials were refused, or lack a right
//   Unavailable                  no answer, after a few tries
class Store {
 public:
  virtual ~Store() = default;

  // Succeeds if it is there already, and is AlreadyExists if another account has it.
  virtual Result<> create_bucket() = 0;
  // The object appears whole, and only once `source` has succeeded. Until then an older one stays as it is.
  virtual Result<> put(const std::string& key, const Labels& labels, const Source& source) = 0;
  // Never mixes two versions of an object.
  virtual Result<> get(const std::string& key, const Sink& sink) = 0;
  virtual Result<Labels> labels(const std::string& key) = 0;
  // Every object whose key starts with `prefix`, over any number of pages, in the order of the keys.
  virtual Result<std::vector<Object>> list(const std::string& prefix) = 0;
  // Succeeds if it is gone already.
  virtual Result<> remove(const std::string& key) = 0;
};

// This is what links the vendors' SDKs into a program.
Result<std::unique_ptr<Store>> open(const Config& config);
// Any directory as a bucket, whatever its name.
Result<std::unique_ptr<Store>> open_directory(const std::string& path);
// For this whole process. It changes the environment, so one with many threads has to call it before they start.
void forgo_ambient_identity();

}  // namespace etcdop::store
