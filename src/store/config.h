#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

namespace etcdop::store {

enum class Provider { S3, Azure, Gcs, Oss, Folder };

// A Secret's keys and their decoded values.
using Secret = std::map<std::string, std::string>;

// One bucket, container or folder, and the way into it.
struct Config {
  Provider provider = Provider::S3;
  std::string bucket;
  std::string endpoint;  // empty means the vendor's own; for a Folder, the directory that holds the buckets
  std::string region;
  bool force_path_style = false;
  std::string ca;  // PEM; empty means the system's
  Secret secret;
  // Whether this process's own cloud identity may stand in where `secret` holds no credentials.
  bool allow_ambient = false;
  std::string server_side_encryption;  // these four for S3
  std::string kms_key;
  std::string role;
  std::string external_id;     // under which the role is assumed
  bool custom_domain = false;  // for OSS: `endpoint` is the bucket's own host
};

// "S3", "ABS", "GCS" and "OSS", as manifests spell them, and "Folder".
std::string_view name_of(Provider provider);
Result<Provider> parse_provider(std::string_view name);

// Neither lets a name climb out of its bucket, whatever a server or a file system makes of it.
Result<> check_bucket(std::string_view bucket);
Result<> check_key(std::string_view key);

struct Path {
  std::string bucket;
  std::string key;
};
// "<bucket>/<key>", after any scheme such as "s3://".
Result<Path> parse_path(std::string_view path);

// What a provider's Secret holds. With `ambient` set, the SDK finds its own.
struct Credentials {
  bool ambient = false;
  std::string id;      // access key ID, or storage account
  std::string secret;  // secret key, storage key, or a service account's JSON
  std::string token;
  std::string region;  // for Azure, the cloud's storage domain
};
// Reads keys only. Settings that make an SDK run a program or read a file, such as credential_process, are ignored.
Result<Credentials> read_credentials(const Config& config);

}  // namespace etcdop::store
