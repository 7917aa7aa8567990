#include <aws/core/Aws.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateBucketRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <netdb.h>

#include <cstdlib>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <spanstream>
#include <sstream>

#include "base/pieces.h"
#include "base/process.h"
#include "base/text.h"
#include "store/providers/aws_identity.h"
#include "store/providers/providers.h"
#include "store/providers/s3_endpoints.h"

namespace etcdop::store {
namespace {

namespace s3 = Aws::S3::Model;
using Aws::S3::S3Client;

constexpr const char* kDefaultRegion = "us-east-1";
constexpr const char* kDefaultOssEndpoint = "https://oss-cn-hangzhou.aliyuncs.com";
constexpr std::int64_t kRangeSize = std::int64_t{4} << 20;
constexpr std::size_t kRangesAhead = 3;
// It stays in the processor's cache on its way through the sink's layers.
constexpr std::size_t kPieceSize = std::size_t{256} << 10;

// Never shut down: the SDK cannot be started twice, and the process's end frees it.
void start_sdk() {
  [[maybe_unused]] static const bool started = [] {
    Aws::SDKOptions options;
    options.httpOptions.installSigPipeHandler = true;
    Aws::InitAPI(options);
    return true;
  }();
}

std::string host_of(const std::string& url) {
  const std::string rest = url.substr(url.find("://") + 3);
  return rest.substr(0, rest.find_first_of(":/"));
}

// MinIO and Ceph seldom have a DNS name for each bucket, and then only the path style can work.
bool has_bucket_hosts(const std::string& bucket, const std::string& host) {
  if (!host.contains('.') || host.ends_with(".svc") || host.contains(".svc.")) return false;
  if (host.find_first_not_of("0123456789.") == std::string::npos) return false;
  addrinfo* found = nullptr;
  if (getaddrinfo((bucket + "." + host + ".").c_str(), nullptr, nullptr, &found) != 0) return false;
  freeaddrinfo(found);
  return true;
}

// The part is sent from where it lies. Its MD5 is the one checksum that every compatible store takes.
template <typename Request>
void attach(Request& request, std::string& part) {
  request.SetBody(std::make_shared<std::spanstream>(std::span(part)));
  request.SetContentLength(static_cast<long long>(part.size()));
  request.SetContentMD5(Aws::Utils::HashingUtils::Base64Encode(Aws::Utils::HashingUtils::CalculateMD5(part)));
  request.SetContentType("application/octet-stream");
}

// Each time that the SDK is given a region that it does not know, it writes over a name that other threads may be
// reading.
s3::BucketLocationConstraint constraint_for(const std::string& region) {
  static std::mutex mutex;
  static std::map<std::string, s3::BucketLocationConstraint> known;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace(region);
  if (is_new) entry->second = s3::BucketLocationConstraintMapper::GetBucketLocationConstraintForName(region);
  return entry->second;
}

struct Range {
  std::string bytes;
  std::int64_t object_size = 0;
  std::string version;
  Labels labels;
};

class S3Store : public Store {
 public:
  S3Store(const Config& config, Credentials credentials)
      : config_(config), credentials_(std::move(credentials)), trust_(config.ca) {
    const bool oss = config.provider == Provider::Oss;
    config_.endpoint = endpoint_url(oss && config.endpoint.empty() ? kDefaultOssEndpoint : config.endpoint);
    // OSS refuses the path style.
    bucket_hosts_ = !config.force_path_style &&
                    (oss || config_.endpoint.empty() || has_bucket_hosts(config.bucket, host_of(config_.endpoint)));
    const char* own_region = credentials_.ambient ? std::getenv("AWS_REGION") : nullptr;
    for (const std::string& region :
         {config.region, credentials_.region, std::string(own_region ? own_region : ""), std::string(kDefaultRegion)}) {
      if (region_.empty()) region_ = region;
    }
    connect();
  }

  Result<> create_bucket() override {
    const auto outcome = call([&] {
      auto request = s3::CreateBucketRequest().WithBucket(config_.bucket);
      if (region_ != kDefaultRegion && config_.provider == Provider::S3)
        request.SetCreateBucketConfiguration(
            s3::CreateBucketConfiguration().WithLocationConstraint(constraint_for(region_)));
      return client_->CreateBucket(request);
    });
    if (outcome.IsSuccess() || outcome.GetError().GetExceptionName() == "BucketAlreadyOwnedByYou") return {};
    if (outcome.GetError().GetExceptionName() == "BucketAlreadyExists") return fail(anothers_bucket(config_));
    return fail(error_of(outcome.GetError()));
  }

  Result<> put(const std::string& key, const Labels& labels, const Source& source) override {
    Upload upload{.key = key, .labels = {labels.begin(), labels.end()}};
    const auto done = send_parts(source, [&](int number, std::string& part) {
                        return send_part(upload, number, part);
                      }).and_then([&](Parts parts) { return finish(upload, parts); });
    if (!done && !upload.id.empty()) {
      client_->AbortMultipartUpload(
          s3::AbortMultipartUploadRequest().WithBucket(config_.bucket).WithKey(key).WithUploadId(upload.id));
    }
    return done;
  }

  // In ranges, so that the SDK can repeat one without the sink seeing a byte twice. The next few arrive meanwhile.
  Result<> get(const std::string& key, const Sink& sink) override {
    Result<Range> range = get_range(key, 0, kRangeSize, "", {});
    RETURN_IF_ERROR(range);
    const std::int64_t size = range->object_size;
    const std::string version = range->version;
    const std::int64_t step = std::ssize(range->bytes);  // a store may send less than it is asked for
    if (step == 0 && size > 0) return fail(http_error(0, "it sent an empty range"));
    std::deque<std::future<Result<Range>>> ahead;
    std::string spare;
    for (std::int64_t asked = step, taken = 0;;) {
      for (; asked < size && ahead.size() < kRangesAhead; asked += step) {
        // Asked for more than is left, OSS sends the whole object.
        ahead.push_back(std::async(std::launch::async, &S3Store::get_range, this, key, asked,
                                   std::min(step, size - asked), version, std::exchange(spare, {})));
      }
      RETURN_IF_ERROR(in_pieces(range->bytes, kPieceSize, sink));
      if (ahead.empty()) return {};
      taken += std::ssize(range->bytes);
      spare = std::move(range->bytes);
      range = ahead.front().get();
      ahead.pop_front();
      RETURN_IF_ERROR(range);
      if (std::ssize(range->bytes) != std::min(step, size - taken))
        return fail(http_error(0, "it sent another range than was asked for"));
    }
  }

  // Only an archived object is asked about with HEAD, whose failures have no body to name their cause.
  Result<Labels> labels(const std::string& key) override {
    const auto range = get_range(key, 0, 1, "", {});
    if (!failed_with(range, Code::Forbidden)) return range.transform([](const Range& found) { return found.labels; });
    const auto head =
        call([&] { return client_->HeadObject(s3::HeadObjectRequest().WithBucket(config_.bucket).WithKey(key)); });
    if (!head.IsSuccess()) return fail(range.error());
    return Labels(head.GetResult().GetMetadata().begin(), head.GetResult().GetMetadata().end());
  }

  Result<std::vector<Object>> list(const std::string& prefix) override {
    std::vector<Object> objects;
    auto request = s3::ListObjectsV2Request().WithBucket(config_.bucket).WithPrefix(prefix);
    while (true) {
      const auto outcome = call([&] { return client_->ListObjectsV2(request); });
      if (!outcome.IsSuccess()) return fail(error_of(outcome.GetError()));
      const s3::ListObjectsV2Result& page = outcome.GetResult();
      for (const s3::Object& object : page.GetContents()) objects.push_back({object.GetKey(), object.GetSize()});
      if (!page.GetIsTruncated()) return objects;
      if (page.GetNextContinuationToken().empty()) return fail(http_error(0, "it cut a listing short"));
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
  }

  Result<> remove(const std::string& key) override {
    const auto outcome =
        call([&] { return client_->DeleteObject(s3::DeleteObjectRequest().WithBucket(config_.bucket).WithKey(key)); });
    if (outcome.IsSuccess() || outcome.GetError().GetExceptionName() == "NoSuchKey") return {};
    return fail(error_of(outcome.GetError(), key));
  }

 private:
  struct Upload {
    std::string key;
    Aws::Map<Aws::String, Aws::String> labels;
    std::string id;  // empty until there is more than one part
  };

  void connect() {
    Aws::S3::S3ClientConfiguration settings(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
    settings.region = region_;
    settings.endpointOverride = config_.endpoint;
    settings.useVirtualAddressing = bucket_hosts_;
    settings.caFile = trust_.path();
    settings.allowSystemProxy = true;
    settings.connectTimeoutMs = 10'000;
    settings.requestTimeoutMs = kStallSeconds * 1000L;  // with libcurl, how long a transfer may stand still
    settings.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(kRetries, 100);
    // Many compatible stores refuse the trailing checksums that the SDK would add.
    settings.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
    settings.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
    // Over TLS, that is. The signed MD5 covers the body, so a SHA-256 on both ends would be work done twice.
    settings.payloadSigningPolicy = Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Never;
    Aws::Client::ClientConfiguration for_sts = settings;
    // The operator's own identity is AWS's, and so is the STS behind one of AWS's endpoints for S3.
    if (credentials_.ambient || config_.endpoint.contains(".amazonaws.com"))
      for_sts.endpointOverride = environment_variable("AWS_ENDPOINT_URL_STS");
    identity_ = std::make_shared<AwsIdentity>(config_, credentials_, for_sts);
    client_ = std::make_unique<S3Client>(identity_, std::make_shared<S3Endpoints>(config_.custom_domain), settings);
  }

  // A store that refuses a request signed for the wrong region names the right one.
  template <typename Request>
  std::invoke_result_t<Request> call(const Request& request) {
    auto outcome = request();
    if (outcome.IsSuccess()) return outcome;
    const auto& headers = outcome.GetError().GetResponseHeaders();
    const auto region = headers.find("x-amz-bucket-region");
    if (region == headers.end() || region->second.empty() || region->second == region_) return outcome;
    region_ = region->second;
    connect();
    return request();
  }

  // Fills `buffer`, since fresh memory for each range would cost more than decrypting it.
  Result<Range> get_range(const std::string& key, std::int64_t offset, std::int64_t length, const std::string& version,
                          std::string buffer) {
    auto request = s3::GetObjectRequest().WithBucket(config_.bucket).WithKey(key);
    request.SetRange("bytes=" + std::to_string(offset) + "-" + std::to_string(offset + length - 1));
    if (!version.empty()) request.SetIfMatch(version);
    buffer.clear();
    request.SetResponseStreamFactory([&] { return Aws::New<std::stringstream>("range", std::exchange(buffer, {})); });
    // The answer is held in memory, so a server that ignores the range must not be able to fill it.
    std::int64_t received = 0;
    request.SetHeadersReceivedEventHandler([&](const auto*, auto*) { received = 0; });
    request.SetDataReceivedEventHandler([&](const auto*, auto*, long long count) { received += count; });
    request.SetContinueRequestHandler([&](const auto*) { return std::cmp_less(received, 2 * kPartSize); });
    // Later ranges are fetched side by side, so only the first may change the client.
    const auto send = [&] { return client_->GetObject(request); };
    const auto outcome = offset == 0 ? call(send) : send();
    if (!outcome.IsSuccess()) {
      const bool is_empty_object = offset == 0 && outcome.GetError().GetResponseCode() ==
                                                      Aws::Http::HttpResponseCode::REQUESTED_RANGE_NOT_SATISFIABLE;
      return is_empty_object ? Result<Range>() : fail(error_of(outcome.GetError(), key));
    }
    const s3::GetObjectResult& answer = outcome.GetResult();
    const std::string& position = answer.GetContentRange();
    return Range{
        .bytes = std::move(dynamic_cast<std::stringstream&>(answer.GetBody())).str(),
        .object_size = parse_integer(position.substr(position.find('/') + 1)).value_or(answer.GetContentLength()),
        .version = answer.GetETag(),
        .labels = {answer.GetMetadata().begin(), answer.GetMetadata().end()}};
  }

  template <typename Request>
  [[nodiscard]] Request request_for(const Upload& upload) const {
    Request request;
    request.WithBucket(config_.bucket).WithKey(upload.key).WithMetadata(upload.labels);
    if (const std::string& method = config_.server_side_encryption; !method.empty())
      request.SetServerSideEncryption(s3::ServerSideEncryptionMapper::GetServerSideEncryptionForName(method));
    if (!config_.kms_key.empty()) request.SetSSEKMSKeyId(config_.kms_key);
    return request;
  }

  Result<std::string> send_part(Upload& upload, int number, std::string& part) {
    if (number == 1) {
      const auto started = call([&] {
        return client_->CreateMultipartUpload(
            request_for<s3::CreateMultipartUploadRequest>(upload).WithContentType("application/octet-stream"));
      });
      if (!started.IsSuccess()) return fail(error_of(started.GetError()));
      upload.id = started.GetResult().GetUploadId();
    }
    s3::UploadPartRequest request;
    request.WithBucket(config_.bucket).WithKey(upload.key).WithUploadId(upload.id).WithPartNumber(number);
    attach(request, part);
    const auto sent = client_->UploadPart(request);
    if (!sent.IsSuccess()) return fail(error_of(sent.GetError()));
    return sent.GetResult().GetETag();
  }

  Result<> finish(Upload& upload, Parts& parts) {
    if (upload.id.empty()) {
      const auto outcome = call([&] {
        auto request = request_for<s3::PutObjectRequest>(upload);
        attach(request, parts.last);
        return client_->PutObject(request);
      });
      return outcome.IsSuccess() ? Result<>() : fail(error_of(outcome.GetError()));
    }
    parts.receipts.push_back(TRY(send_part(upload, static_cast<int>(parts.receipts.size()) + 1, parts.last)));
    s3::CompletedMultipartUpload whole;
    for (int number = 0; const std::string& receipt : parts.receipts)
      whole.AddParts(s3::CompletedPart().WithPartNumber(++number).WithETag(receipt));
    const auto outcome = client_->CompleteMultipartUpload(s3::CompleteMultipartUploadRequest()
                                                              .WithBucket(config_.bucket)
                                                              .WithKey(upload.key)
                                                              .WithUploadId(upload.id)
                                                              .WithMultipartUpload(whole));
    return outcome.IsSuccess() ? Result<>() : fail(error_of(outcome.GetError()));
  }

  [[nodiscard]] Error error_of(const Aws::S3::S3Error& error, std::string_view key = "") const {
    if (const auto problem = identity_->problem()) return *problem;
    const std::string& name = error.GetExceptionName();
    if (name == "NoSuchKey") return no_such_object(config_, key);
    const std::string detail = name.empty() ? error.GetMessage() : name + ": " + error.GetMessage();
    if (name == "InvalidAccessKeyId" || name == "SignatureDoesNotMatch" || name == "ExpiredToken")
      return http_error(401, detail);
    Error result = name == "NoSuchBucket" ? no_such_bucket(config_)
                                          : http_error(std::max(0, static_cast<int>(error.GetResponseCode())), detail);
    if (bucket_hosts_ && config_.provider == Provider::S3 && !config_.endpoint.empty())
      result.message += " (if this store has no host name for each bucket, set forcePathStyle)";
    if (name == "PublicEndpointForbidden") result.message += " (bind a domain to the bucket, and set oss.customDomain)";
    return result;
  }

  Config config_;
  Credentials credentials_;
  TrustFile trust_;
  bool bucket_hosts_ = false;
  std::string region_;
  std::shared_ptr<AwsIdentity> identity_;
  std::unique_ptr<S3Client> client_;
};

}  // namespace

// Parts of the SDK ask the metadata service for a region however they are configured, which costs seconds off EC2.
void forgo_ambient_identity() { setenv("AWS_EC2_METADATA_DISABLED", "true", 0); }

std::unique_ptr<Store> open_s3(const Config& config, const Credentials& credentials) {
  if (!credentials.ambient) forgo_ambient_identity();
  start_sdk();
  return std::make_unique<S3Store>(config, credentials);
}

}  // namespace etcdop::store
