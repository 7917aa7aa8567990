#include "backup/platform.h"

#include "base/text.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

constexpr std::size_t kLongestBucket = 63;
constexpr std::size_t kHashDigits = 20;
constexpr std::string_view kLettersAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789";

// Azure is the strictest: single dashes, and only between letters or digits.
std::string simplified(std::string_view text) {
  std::string simple;
  for (const char c : text)
    if (kLettersAndDigits.contains(c))
      simple += c;
    else if (!simple.empty() && simple.back() != '-')
      simple += '-';
  if (simple.ends_with('-')) simple.pop_back();
  return simple;
}

bool ends_like_a_hash(const std::string& id) {
  return id.size() >= kHashDigits &&
         id.find_first_not_of("0123456789abcdef", id.size() - kHashDigits) == std::string::npos;
}

}  // namespace

Result<> check_platform_prefix(const std::string& prefix) {
  if (!prefix.empty() && prefix.size() <= 40 && simplified(prefix) == prefix) return {};
  return fail(Code::Invalid, "must be 1 to 40 of a-z, 0-9 and single dashes between them");
}

std::string platform_bucket(const std::string& prefix, const std::string& id) {
  std::string plain = prefix + "-" + id;
  if (plain.size() <= kLongestBucket && simplified(plain) == plain && !ends_like_a_hash(id)) return plain;
  return simplified(plain.substr(0, kLongestBucket - kHashDigits - 1)) + "-" +
         pki::sha256_hex(id).substr(0, kHashDigits);
}

std::string platform_key(const std::string& backup_name) { return backup_name + "/etcd.backup"; }

Result<store::Config> read_platform_secret(const store::Secret& secret) {
  const auto value = [&](const std::string& key) {
    return secret.contains(key) ? std::string(trim(secret.at(key))) : "";
  };
  const auto provider = store::parse_provider(value("storageType"));
  if (!provider || *provider == store::Provider::Folder)
    return fail(Code::Invalid, "its key `storageType` must be S3, ABS, GCS or OSS");
  return store::Config{.provider = *provider,
                       .endpoint = value("endpoint"),
                       .region = value("region"),
                       .force_path_style = value("forcePathStyle") == "true",
                       .ca = value("ca.crt"),
                       .secret = secret,
                       .allow_ambient = true,
                       .server_side_encryption = value("serverSideEncryption"),
                       .kms_key = value("kmsKeyID"),
                       .role = value("roleARN")};
}

}  // namespace etcdop::backup
