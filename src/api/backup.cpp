#include "api/backup.h"

#include <algorithm>
#include <array>
#include <format>

#include "api/names.h"
#include "api/tls_policy.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

struct Block {
  std::string_view type;
  std::string_view key;
  std::string_view secret_key;
};
constexpr std::array<Block, 4> kBlocks{
    {{"S3", "s3", "awsSecret"}, {"ABS", "abs", "absSecret"}, {"GCS", "gcs", "gcpSecret"}, {"OSS", "oss", "ossSecret"}}};

void read_s3(Reader& fields, Storage& storage) {
  storage.region = fields.string("region");
  storage.force_path_style = fields.boolean("forcePathStyle").value_or(false);
  storage.server_side_encryption = fields.choice("serverSideEncryption", {"AES256", "aws:kms", "aws:kms:dsse"});
  storage.kms_key = fields.string("kmsKeyID");
  if (!storage.kms_key.empty() && !storage.server_side_encryption.starts_with("aws:kms"))
    fields.refuse("kmsKeyID", "needs serverSideEncryption: aws:kms");
  if (storage.kms_key.find_first_of(" \r\n") != std::string::npos) fields.refuse("kmsKeyID", "must be one word");
  storage.role = fields.string("roleARN");
  if (!storage.role.empty() && !storage.role.starts_with("arn:"))
    fields.refuse("roleARN", "must be an ARN, such as arn:aws:iam::123456789012:role/etcd-backups");
}

Storage read_block(Reader& spec, const Block& block) {
  Reader fields = spec.object(block.key);
  Storage storage{.type = std::string(block.type),
                  .field = spec.path_of(block.key),
                  .path = fields.string("path"),
                  .secret = fields.name(block.secret_key),
                  .endpoint = fields.string("endpoint")};
  if (storage.path.empty()) fields.refuse("path", "is required: <bucket>/<key>");
  if (storage.endpoint.contains("://") && !storage.endpoint.starts_with("http://") &&
      !storage.endpoint.starts_with("https://")) {
    fields.refuse("endpoint", "must start with https:// or http://");
  }
  if (block.type == "S3") read_s3(fields, storage);
  if (block.type == "OSS") storage.custom_domain = fields.boolean("customDomain").value_or(false);
  if (storage.custom_domain && storage.endpoint.empty()) fields.refuse("endpoint", "is required beside customDomain");
  std::tie(storage.ca_config_map, storage.ca_key) = read_ca_config_map(fields);
  return storage;
}

void read_source(Reader& spec, BackupSpec& backup) {
  backup.cluster = spec.object("etcdCluster").name("name");
  backup.external = spec.object("externalEtcd").name("name");
  backup.endpoints = read_endpoint_urls(spec, "etcdEndpoints");
  backup.client_tls_secret = spec.name("clientTLSSecret");
  for (const std::string& url : backup.endpoints)
    if (!parse_endpoint(url, false))
      spec.refuse("etcdEndpoints", "\"" + url + "\" is not a client URL, such as https://example-client:2379");
  const std::array given{!backup.cluster.empty(), !backup.external.empty(), !backup.endpoints.empty()};
  if (std::ranges::count(given, true) != 1) {
    spec.refuse("etcdCluster.name", "give either this or etcdEndpoints or externalEtcd.name");
  } else if (backup.endpoints.empty() && !backup.client_tls_secret.empty()) {
    spec.ignore("clientTLSSecret",
                std::string(backup.cluster.empty() ? "the ExternalEtcd" : "the EtcdCluster") + " brings its own TLS");
  }
}

void read_policy(Reader policy, BackupSpec& backup) {
  using std::chrono::seconds;
  backup.timeout = std::max(0s, seconds(policy.integer("timeoutInSecond", INT32_MIN, INT32_MAX).value_or(0)));
  backup.schedule.interval = seconds(policy.integer("backupIntervalInSecond", 0, INT32_MAX).value_or(0));
  if (const std::string text = policy.string("schedule"); !text.empty()) {
    if (const auto cron = Cron::parse(text))
      backup.schedule.cron = *cron;
    else
      policy.refuse("schedule", cron.error().message);
    if (backup.schedule.interval > 0s) policy.refuse("schedule", "give either this or backupIntervalInSecond");
  }
  backup.retention.max_count = policy.integer("maxBackups", 0, INT32_MAX).value_or(0);
  backup.retention.max_age = policy.duration("maxAge").value_or(0s);
  backup.verify = policy.boolean("verify").value_or(false);
  backup.continuous = policy.boolean("continuous").value_or(false);
  backup.max_lag = seconds(policy.integer("maxLagSeconds", 1, 3600).value_or(1));
}

}  // namespace

Time Schedule::next_run(std::optional<Time> last, Time now) const {
  if (!last) return now;
  // A snapshot dated in the future must not hold up the next for longer than one period.
  const Time from = std::min(*last, now);
  return cron ? cron->next_after(from) : from + interval;
}

std::string read_storage_type(Reader& spec, std::string_view key) {
  return spec.choice(key, {"S3", "ABS", "GCS", "OSS"});
}

Storage read_storage(Reader& spec, std::string_view type_key, const std::string& type) {
  Storage storage;
  for (const Block& block : kBlocks) {
    if (block.type == type) {
      storage = read_block(spec, block);
    } else if (spec.raw(block.key).is_null()) {
      continue;
    } else if (type.empty()) {
      // Otherwise the data would go to the platform store, where the user does not expect it.
      spec.refuse(type_key, "must be " + std::string(block.type) + " to use " + spec.path_of(block.key));
    } else {
      spec.ignore(block.key, "has no effect, since " + std::string(type_key) + " is " + type);
    }
  }
  return storage;
}

BackupSpec read_backup_spec(const Json& json, Findings& findings) {
  if (!is_within_limits(json, findings)) return {};
  Reader spec(json, "spec", findings);
  BackupSpec backup;
  read_source(spec, backup);
  backup.storage = read_storage(spec, "storageType", read_storage_type(spec, "storageType"));
  // coreos/etcd-operator created buckets on OSS, and nowhere else.
  backup.create_bucket =
      spec.boolean("createBucket").value_or(backup.storage.type == "OSS" && !backup.storage.custom_domain);
  backup.suspend = spec.boolean("suspend").value_or(false);
  backup.compress = spec.choice("compression", {"zstd", "none"}) == "zstd";
  backup.encryption_secret = spec.name("encryptionSecret");
  if (backup.encryption_secret.empty() && !spec.raw("encryptionSecret").is_null())
    spec.refuse("encryptionSecret", "is empty; name a Secret, or for no encryption leave the field out");
  read_policy(spec.object("backupPolicy"), backup);
  return backup;
}

std::vector<std::string> read_endpoint_urls(Reader& spec, std::string_view key) {
  constexpr std::size_t kMost = 16;  // each takes a thread
  std::vector<std::string> urls = spec.strings(key);
  if (urls.size() > kMost) spec.refuse(key, std::format("has {} entries, and the limit is {}", urls.size(), kMost));
  return urls;
}

std::optional<Endpoint> parse_endpoint(std::string_view url, bool tls_by_default) {
  Endpoint endpoint{.port = kClientPort,
                    .tls = url.starts_with("https://") || (tls_by_default && !url.contains("://"))};
  if (url.starts_with("http://") || url.starts_with("https://")) url.remove_prefix(url.find("//") + 2);
  if (url.ends_with('/')) url.remove_suffix(1);
  if (const std::size_t colon = url.rfind(':'); colon != std::string_view::npos && !url.ends_with(']')) {
    const std::int64_t port = parse_integer(url.substr(colon + 1)).value_or(0);
    if (port < 1 || port > 65535) return std::nullopt;
    endpoint.port = static_cast<int>(port);
    url = url.substr(0, colon);
  }
  const bool bracketed = url.starts_with('[') && url.ends_with(']');
  endpoint.host = lower_case(bracketed ? url.substr(1, url.size() - 2) : url);
  const bool valid = bracketed ? endpoint.host.find_first_not_of("0123456789abcdef:.") == std::string::npos
                               : is_dns_name(endpoint.host.substr(0, endpoint.host.find_last_not_of('.') + 1));
  return valid ? std::optional(endpoint) : std::nullopt;
}

}  // namespace etcdop::api
