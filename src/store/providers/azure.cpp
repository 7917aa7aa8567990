#include <azure/core/http/curl_transport.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs/blob_container_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>
#include <azure/storage/common/storage_exception.hpp>

#include "pki/encoding.h"
#include "store/providers/providers.h"

namespace etcdop::store {
namespace {

namespace blobs = Azure::Storage::Blobs;

Azure::Storage::ContentHash md5_of(const std::string& part) {
  return {Azure::Core::Cryptography::Md5Hash().Final(reinterpret_cast<const std::uint8_t*>(part.data()), part.size()),
          Azure::Storage::HashAlgorithm::Md5};
}

blobs::BlobContainerClient connect(const Config& config, const Credentials& credentials, const TrustFile& trust) {
  Azure::Core::Http::CurlTransportOptions transport;
  transport.CAInfo = trust.path();
  transport.NoSignal = true;
  transport.ConnectionTimeout = std::chrono::seconds(10);
  blobs::BlobClientOptions options;
  options.Transport.Transport = std::make_shared<Azure::Core::Http::CurlTransport>(transport);
  options.Retry.MaxRetries = kRetries;
  options.Retry.RetryDelay = std::chrono::milliseconds(200);
  const std::string account = config.endpoint.empty() ? "https://" + credentials.id + ".blob." + credentials.region
                                                      : endpoint_url(config.endpoint);
  const std::string url = account + "/" + config.bucket;
  if (credentials.ambient) {
    Azure::Core::Credentials::TokenCredentialOptions identity;
    identity.Transport = options.Transport;
    return blobs::BlobContainerClient(url, std::make_shared<Azure::Identity::DefaultAzureCredential>(identity),
                                      options);
  }
  return blobs::BlobContainerClient(
      url, std::make_shared<Azure::Storage::StorageSharedKeyCredential>(credentials.id, credentials.secret), options);
}

class AzureStore : public Store {
 public:
  AzureStore(const Config& config, const Credentials& credentials)
      : config_(config), trust_(config.ca), container_(connect(config, credentials, trust_)) {}

  Result<> create_bucket() override {
    return guarded("", [&] {
      container_.CreateIfNotExists();
      return Result<>();
    });
  }

  // Blocks stay out of sight until their list is committed, and Azure drops abandoned ones after a week.
  Result<> put(const std::string& key, const Labels& labels, const Source& source) override {
    const blobs::BlockBlobClient blob = container_.GetBlockBlobClient(key);
    const auto stage = [&](const std::string& part) {
      return guarded(key, [&] {
        // All IDs of a blob must have one length, and those of coreos/etcd-operator have 36 characters.
        const std::string id = pki::base64_encode(pki::hex_encode(pki::random_bytes(18)));
        Azure::Core::IO::MemoryBodyStream body(reinterpret_cast<const std::uint8_t*>(part.data()), part.size());
        blob.StageBlock(id, body, {.TransactionalContentHash = md5_of(part)});
        return Result<std::string>(id);
      });
    };
    auto parts = TRY(send_parts(source, [&](int /*number*/, const std::string& part) { return stage(part); }));
    if (parts.receipts.empty()) return put_at_once(key, labels, parts.last);
    if (!parts.last.empty()) parts.receipts.push_back(TRY(stage(parts.last)));
    return guarded(key, [&] {
      blobs::CommitBlockListOptions options;
      options.Metadata.insert(labels.begin(), labels.end());
      blob.CommitBlockList(parts.receipts, options);
      return Result<>();
    });
  }

  // The SDK resumes a broken download, on the same version.
  Result<> get(const std::string& key, const Sink& sink) override {
    return guarded(key, [&]() -> Result<> {
      const auto download = container_.GetBlobClient(key).Download();
      std::string buffer(std::size_t{256} << 10, '\0');
      auto* bytes = reinterpret_cast<std::uint8_t*>(buffer.data());
      while (const std::size_t count = download.Value.BodyStream->ReadToCount(bytes, buffer.size()))
        RETURN_IF_ERROR(sink(std::string_view(buffer).substr(0, count)));
      return {};
    });
  }

  Result<Labels> labels(const std::string& key) override {
    return guarded(key, [&] {
      const auto metadata = container_.GetBlobClient(key).GetProperties().Value.Metadata;
      return Result<Labels>(Labels(metadata.begin(), metadata.end()));
    });
  }

  Result<std::vector<Object>> list(const std::string& prefix) override {
    return guarded("", [&] {
      Result<std::vector<Object>> objects;
      blobs::ListBlobsOptions options;
      options.Prefix = prefix;
      options.PageSizeHint = 1000;
      for (auto page = container_.ListBlobs(options); page.HasPage(); page.MoveToNextPage())
        for (const auto& blob : page.Blobs) objects->push_back({blob.Name, blob.BlobSize});
      return objects;
    });
  }

  Result<> remove(const std::string& key) override {
    return guarded(key, [&] {
      container_.GetBlobClient(key).DeleteIfExists();
      return Result<>();
    });
  }

 private:
  Result<> put_at_once(const std::string& key, const Labels& labels, const std::string& bytes) {
    return guarded(key, [&] {
      Azure::Core::IO::MemoryBodyStream body(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
      blobs::UploadBlockBlobOptions options;
      options.TransactionalContentHash = md5_of(bytes);
      options.Metadata.insert(labels.begin(), labels.end());
      container_.GetBlockBlobClient(key).Upload(body, options);
      return Result<>();
    });
  }

  template <typename Call>
  std::invoke_result_t<Call> guarded(const std::string& key, const Call& call) const {
    try {
      return call();
    } catch (const Azure::Core::RequestFailedException& error) {
      const int status = static_cast<int>(error.StatusCode);
      if (error.ErrorCode == "ContainerNotFound") return fail(no_such_bucket(config_));
      if (status == 404 && !key.empty()) return fail(no_such_object(config_, key));
      if (status == 0) return fail(http_error(0, error.what()));
      const std::string detail = error.ErrorCode + ": " + (error.Message.empty() ? error.ReasonPhrase : error.Message);
      return fail(http_error(error.ErrorCode == "AuthenticationFailed" ? 401 : status, detail));
    } catch (const Azure::Core::Credentials::AuthenticationException& error) {
      return fail(http_error(401, error.what()));
    } catch (const std::exception& error) {
      return fail(http_error(0, error.what()));
    }
  }

  Config config_;
  TrustFile trust_;
  blobs::BlobContainerClient container_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_azure(const Config& config, const Credentials& credentials) {
  if (!pki::base64_decode(credentials.secret))
    return fail(Code::Invalid, "absSecret's key `storage-key` is not an account key, which is in base64");
  try {
    return std::make_unique<AzureStore>(config, credentials);
  } catch (const std::exception& error) {
    return fail(Code::Invalid, std::string("cannot use this Azure endpoint: ") + error.what());
  }
}

}  // namespace etcdop::store
