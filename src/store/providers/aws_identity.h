#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/ClientConfiguration.h>

#include <mutex>

#include "store/config.h"

namespace etcdop::store {

// Whom requests to S3 are signed as.
//
// It asks STS itself, since the SDK's own providers ignore HTTPS_PROXY, and on a refusal go on without credentials and
// without a word.
class AwsIdentity : public Aws::Auth::AWSCredentialsProvider {
 public:
  // `settings` are those for S3. A store with an endpoint of its own is taken to serve STS there too, as MinIO does.
  AwsIdentity(const Config& config, const Credentials& credentials, const Aws::Client::ClientConfiguration& settings);

  Aws::Auth::AWSCredentials GetAWSCredentials() override;
  // Why there are no credentials, if there were none when they were last asked for.
  [[nodiscard]] std::optional<Error> problem() const;

 private:
  [[nodiscard]] Result<Aws::Auth::AWSCredentials> own_credentials() const;
  [[nodiscard]] Result<Aws::Auth::AWSCredentials> assume_role(const Aws::Auth::AWSCredentials& own) const;

  const Config config_;
  const Credentials credentials_;
  const Aws::Client::ClientConfiguration settings_;
  mutable std::mutex mutex_;
  Result<Aws::Auth::AWSCredentials> present_;
};

}  // namespace etcdop::store
