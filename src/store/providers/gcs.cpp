#include <google/cloud/storage/client.h>

#include "base/json.h"
#include "store/providers/providers.h"

namespace etcdop::store {
namespace {

namespace cloud = google::cloud;
namespace gcs = google::cloud::storage;

class GcsStore : public Store {
 public:
  GcsStore(const Config& config, const Credentials& credentials, std::string project)
      : config_(config), project_(std::move(project)), trust_(config.ca), client_(options(credentials)) {}

  Result<> create_bucket() override {
    if (project_.empty()) return fail(Code::Invalid, "to create a bucket, gcpSecret needs a key `project`");
    gcs::BucketMetadata bucket;
    if (!config_.region.empty()) bucket.set_location(config_.region);
    const cloud::Status status = client_.CreateBucketForProject(config_.bucket, project_, bucket).status();
    if (status.message().contains("bucket name is not available")) return fail(anothers_bucket(config_));
    // The SDK reports 409 as either.
    if (status.code() == cloud::StatusCode::kAlreadyExists || status.code() == cloud::StatusCode::kAborted) return {};
    return result_of(status);
  }

  Result<> put(const std::string& key, const Labels& labels, const Source& source) override {
    gcs::ObjectMetadata metadata;
    metadata.mutable_metadata() = labels;
    // By default the stream's destructor would publish whatever had been written.
    auto upload =
        client_.WriteObject(config_.bucket, key, gcs::WithObjectMetadata(metadata), gcs::AutoFinalizeDisabled());
    RETURN_IF_ERROR(result_of(upload.last_status()));
    const auto written = source([&](std::string_view bytes) {
      upload << bytes;
      return result_of(upload.last_status());
    });
    if (!written) {
      (void)client_.DeleteResumableUpload(upload.resumable_session_id());
      return written;
    }
    upload.Close();
    RETURN_IF_ERROR(result_of(upload.metadata().status()));
    if (upload.bad()) return fail(Code::Corrupt, "the store's checksum differs from that of the bytes sent");
    return {};
  }

  // The SDK resumes a broken download, on the same generation.
  Result<> get(const std::string& key, const Sink& sink) override {
    auto download = client_.ReadObject(config_.bucket, key);
    std::string buffer(std::size_t{256} << 10, '\0');
    while (download.read(buffer.data(), std::ssize(buffer)).gcount() > 0)
      RETURN_IF_ERROR(sink(std::string_view(buffer).substr(0, download.gcount())));
    return result_of(download.status(), key);
  }

  Result<Labels> labels(const std::string& key) override {
    const auto object = client_.GetObjectMetadata(config_.bucket, key);
    RETURN_IF_ERROR(result_of(object.status(), key));
    return object->metadata();
  }

  Result<std::vector<Object>> list(const std::string& prefix) override {
    std::vector<Object> objects;
    for (const auto& object : client_.ListObjects(config_.bucket, gcs::Prefix(prefix))) {
      RETURN_IF_ERROR(result_of(object.status()));
      objects.push_back({object->name(), static_cast<std::int64_t>(object->size())});
    }
    return objects;
  }

  Result<> remove(const std::string& key) override {
    const auto removed = result_of(client_.DeleteObject(config_.bucket, key), key);
    return failed_with(removed, Code::NotFound) ? Result<>() : removed;
  }

 private:
  [[nodiscard]] cloud::Options options(const Credentials& credentials) const {
    using std::chrono::seconds;
    cloud::Options options;
    if (!trust_.path().empty()) options.set<cloud::CARootsFilePathOption>(trust_.path());
    options.set<cloud::UnifiedCredentialsOption>(
        credentials.ambient         ? cloud::MakeGoogleDefaultCredentials(options)
        : credentials.token.empty() ? cloud::MakeServiceAccountCredentials(credentials.secret, options)
                                    : cloud::MakeAccessTokenCredentials(
                                          credentials.token, std::chrono::system_clock::now() + std::chrono::days(1)));
    if (!config_.endpoint.empty()) options.set<gcs::RestEndpointOption>(endpoint_url(config_.endpoint));
    return options.set<gcs::UploadBufferSizeOption>(kPartSize / 2)
        .set<gcs::TransferStallTimeoutOption>(seconds(kStallSeconds))
        .set<gcs::DownloadStallTimeoutOption>(seconds(kStallSeconds))
        .set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(kRetries).clone())
        .set<gcs::BackoffPolicyOption>(
            gcs::ExponentialBackoffPolicy(std::chrono::milliseconds(200), seconds(2), 2.0).clone());
  }

  // `key` is given where NotFound may be about an object.
  [[nodiscard]] Result<> result_of(const cloud::Status& status, const std::string& key = "") const {
    switch (status.code()) {
      case cloud::StatusCode::kOk:
        return {};
      case cloud::StatusCode::kNotFound:
        return fail(key.empty() || status.message().contains("bucket does not exist") ? no_such_bucket(config_)
                                                                                      : no_such_object(config_, key));
      case cloud::StatusCode::kUnauthenticated:
        return fail(http_error(401, status.message()));
      case cloud::StatusCode::kPermissionDenied:
        return fail(http_error(403, status.message()));
      case cloud::StatusCode::kInvalidArgument:
        return fail(http_error(400, status.message()));
      case cloud::StatusCode::kDataLoss:
        return fail(Code::Corrupt, "the object does not match the store's checksum");
      default:
        return fail(http_error(0, status.message()));
    }
  }

  Config config_;
  std::string project_;
  TrustFile trust_;
  gcs::Client client_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_gcs(const Config& config, const Credentials& credentials) {
  const Json account = parse_json(credentials.secret).value_or(Json());
  // Other types, such as external_account, name files and addresses that the SDK would read as the operator.
  if (!credentials.ambient && credentials.token.empty() && string_at(account, {"type"}) != "service_account")
    return fail(Code::Invalid, "gcpSecret's key `credentials.json` must hold a service account's JSON key");
  const auto project = config.secret.find("project");
  return std::make_unique<GcsStore>(
      config, credentials, project != config.secret.end() ? project->second : string_at(account, {"project_id"}));
}

}  // namespace etcdop::store
