#include "store/config.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

#include "base/text.h"

namespace etcdop::store {
namespace {

constexpr std::array<std::string_view, 5> kNames{"S3", "ABS", "GCS", "OSS", "Folder"};

std::string value_of(const Secret& secret, const std::string& key) {
  const auto found = secret.find(key);
  return found == secret.end() ? "" : std::string(trim(found->second));
}

// The default profile of an AWS file. The AWS CLI takes `name = value` and `name: value` alike.
std::map<std::string, std::string> default_profile(std::string_view file) {
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);  // the byte order mark of some editors
  std::map<std::string, std::string> settings;
  for (const char separator : {'=', ':'}) {
    std::istringstream lines(with_line_feeds(file));
    for (const CLI::ConfigItem& item : CLI::ConfigINI().valueSeparator(separator)->from_config(lines)) {
      if (!item.parents.empty() && item.parents != std::vector<std::string>{"profile default"}) continue;
      const auto comment =
          std::ranges::find_if(item.inputs, [](const std::string& word) { return word.starts_with('#'); });
      settings[lower_case(item.name)] = join({item.inputs.begin(), comment}, " ");
    }
  }
  return settings;
}

Result<Credentials> or_ambient(const Config& config, Credentials credentials, const std::string& missing) {
  if (!config.allow_ambient) {
    return fail(Code::Invalid,
                missing + ", and the operator's own identity is used only under " +
                    "--allow-ambient-credentials, with no endpoint, and not for the platform store's buckets");
  }
  credentials.ambient = true;
  return credentials;
}

Result<Credentials> read_aws(const Config& config) {
  std::map<std::string, std::string> settings;
  for (const std::string key : {"credentials", "config"}) {
    try {
      settings.merge(default_profile(value_of(config.secret, key)));
    } catch (const std::exception&) {  // its message may quote a secret
      return fail(Code::Invalid, "awsSecret's key `" + key + "` cannot be read as an INI file");
    }
  }
  const auto setting = [&](const char* name) { return settings[name]; };
  Credentials found{.id = setting("aws_access_key_id"),
                    .secret = setting("aws_secret_access_key"),
                    .token = setting("aws_session_token"),
                    .region = setting("region")};
  if (!std::ranges::all_of(found.id, [](unsigned char c) { return std::isgraph(c) != 0; }))
    return fail(Code::Invalid, "awsSecret's aws_access_key_id holds a space or a character that is not ASCII");
  if (!found.id.empty() && !found.secret.empty()) return found;
  const std::string missing =
      "awsSecret needs a key `credentials` with aws_access_key_id and aws_secret_access_key under [default]";
  // Credentials that are there but unreadable are a mistake, not a wish for another identity.
  if (!value_of(config.secret, "credentials").empty()) return fail(Code::Invalid, missing);
  return or_ambient(config, found,
                    config.secret.contains("credentials") ? "awsSecret's key `credentials` is empty" : missing);
}

Result<Credentials> read_azure(const Config& config) {
  static const std::map<std::string, std::string> domains{{"", "core.windows.net"},
                                                          {"azurepubliccloud", "core.windows.net"},
                                                          {"azurechinacloud", "core.chinacloudapi.cn"},
                                                          {"azureusgovernmentcloud", "core.usgovcloudapi.net"},
                                                          {"azuregermancloud", "core.cloudapi.de"}};
  const auto domain = domains.find(lower_case(value_of(config.secret, "cloud")));
  if (domain == domains.end()) {
    return fail(Code::Invalid,
                "absSecret's key `cloud` must be AzurePublicCloud, AzureChinaCloud or AzureUSGovernmentCloud");
  }
  Credentials found{.id = value_of(config.secret, "storage-account"),
                    .secret = value_of(config.secret, "storage-key"),
                    .region = domain->second};
  // The account becomes part of a host name.
  if (found.id.empty() || !std::ranges::all_of(found.id, [](unsigned char c) { return std::isalnum(c) != 0; }))
    return fail(Code::Invalid, "absSecret needs a key `storage-account`, of letters and digits");
  if (!found.secret.empty()) return found;
  return or_ambient(config, found, "absSecret has no key `storage-key`");
}

Result<Credentials> read_gcs(const Config& config) {
  Credentials found{.secret = value_of(config.secret, "credentials.json"),
                    .token = value_of(config.secret, "access-token")};
  if (!found.secret.empty() || !found.token.empty()) return found;
  return or_ambient(config, found, "gcpSecret needs a key `credentials.json` or `access-token`");
}

Result<Credentials> read_oss(const Config& config) {
  Credentials found{.id = value_of(config.secret, "accessKeyID"), .secret = value_of(config.secret, "accessKeySecret")};
  if (!found.id.empty() && !found.secret.empty()) return found;
  return fail(Code::Invalid, "ossSecret needs the keys `accessKeyID` and `accessKeySecret`");
}

}  // namespace

std::string_view name_of(Provider provider) { return kNames.at(static_cast<std::size_t>(provider)); }

Result<Provider> parse_provider(std::string_view name) {
  const auto* found = std::ranges::find(kNames, lower_case(name), lower_case);
  if (found == kNames.end()) return fail(Code::Invalid, "must be S3, ABS, GCS or OSS");
  return static_cast<Provider>(found - kNames.begin());
}

Result<> check_bucket(std::string_view bucket) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_'; };
  if (bucket.empty() || bucket.starts_with('.') || !std::ranges::all_of(bucket, allowed))
    return fail(Code::Invalid, "\"" + std::string(bucket) + "\" is not the name of a bucket");
  return {};
}

Result<> check_key(std::string_view key) {
  const std::string framed = "/" + std::string(key);
  const bool climbs = (framed + "/").contains("/../") || (framed + "/").contains("/./");
  const bool odd = std::ranges::any_of(key, [](unsigned char c) { return std::iscntrl(c) != 0 || c == '\\'; });
  if (key.empty() || framed.contains("//") || climbs || odd) {
    return fail(Code::Invalid,
                R"(an object's name cannot be empty or hold "..", ".", "//", "\" or control characters)");
  }
  return {};
}

Result<Path> parse_path(std::string_view path) {
  for (const std::string_view scheme : {"s3://", "gs://", "abs://", "oss://"})
    if (path.starts_with(scheme)) path.remove_prefix(scheme.size());
  const auto slash = path.find('/');
  if (slash == std::string_view::npos || slash == 0 || slash + 1 == path.size())
    return fail(Code::Invalid, "must be <bucket>/<key>");
  Path parts{std::string(path.substr(0, slash)), std::string(path.substr(slash + 1))};
  RETURN_IF_ERROR(check_bucket(parts.bucket));
  RETURN_IF_ERROR(check_key(parts.key));
  return parts;
}

Result<Credentials> read_credentials(const Config& config) {
  // By Provider.
  constexpr std::array kReaders{read_aws, read_azure, read_gcs, read_oss};
  return config.provider == Provider::Folder ? Credentials{} : kReaders.at(std::to_underlying(config.provider))(config);
}

}  // namespace etcdop::store
