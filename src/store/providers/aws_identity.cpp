#include "store/providers/aws_identity.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>
#include <aws/sts/model/AssumeRoleWithWebIdentityRequest.h>

#include "base/process.h"
#include "base/text.h"
#include "store/providers/providers.h"

namespace etcdop::store {
namespace {

using Aws::Auth::AWSCredentials;

constexpr char kSessionName[] = "etcd-operator";
constexpr std::chrono::minutes kRenewAhead{5};

Result<AWSCredentials> credentials_from(const std::string& role, const auto& outcome) {
  if (!outcome.IsSuccess()) {
    const auto& error = outcome.GetError();
    const int status = std::max(0, static_cast<int>(error.GetResponseCode()));
    return fail(
        http_error(status, error.GetExceptionName() + ": " + error.GetMessage()).during("assuming role " + role));
  }
  const auto& given = outcome.GetResult().GetCredentials();
  return AWSCredentials(given.GetAccessKeyId(), given.GetSecretAccessKey(), given.GetSessionToken(),
                        given.GetExpiration());
}

}  // namespace

AwsIdentity::AwsIdentity(const Config& config, const Credentials& credentials,
                         const Aws::Client::ClientConfiguration& settings)
    : config_(config), credentials_(credentials), settings_(settings) {}

Result<AWSCredentials> AwsIdentity::own_credentials() const {
  if (!credentials_.ambient) return AWSCredentials(credentials_.id, credentials_.secret, credentials_.token);
  const std::string role = environment_variable("AWS_ROLE_ARN");
  const std::string token_file = environment_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
  // Keys in the environment go first, as in the SDK.
  if (!role.empty() && !token_file.empty() && environment_variable("AWS_ACCESS_KEY_ID").empty()) {
    const std::string token = TRY(read_file(token_file).transform_error([](const Error& error) {
      return Error{Code::Unauthenticated, error.message};
    }));
    return credentials_from(role, Aws::STS::STSClient(AWSCredentials(), settings_)
                                      .AssumeRoleWithWebIdentity(Aws::STS::Model::AssumeRoleWithWebIdentityRequest()
                                                                     .WithRoleArn(role)
                                                                     .WithRoleSessionName(kSessionName)
                                                                     .WithWebIdentityToken(std::string(trim(token)))));
  }
  AWSCredentials found = Aws::Auth::DefaultAWSCredentialsProviderChain().GetAWSCredentials();
  if (!found.IsEmpty()) return found;
  return fail(Code::Unauthenticated,
              "awsSecret is left out or holds no credentials, and the operator has no AWS identity");
}

Result<AWSCredentials> AwsIdentity::assume_role(const AWSCredentials& own) const {
  if (config_.role.empty()) return own;
  auto request = Aws::STS::Model::AssumeRoleRequest().WithRoleArn(config_.role).WithRoleSessionName(kSessionName);
  if (!config_.external_id.empty()) request.SetExternalId(config_.external_id);
  return credentials_from(config_.role, Aws::STS::STSClient(own, settings_).AssumeRole(request));
}

AWSCredentials AwsIdentity::GetAWSCredentials() {
  const std::scoped_lock lock(mutex_);
  if (!present_ || present_->IsEmpty() ||
      present_->GetExpiration().UnderlyingTimestamp() < std::chrono::system_clock::now() + kRenewAhead) {
    present_ = own_credentials().and_then([this](const AWSCredentials& own) { return assume_role(own); });
  }
  // Without any, the request would go unsigned, and a public bucket would take it.
  return present_.value_or(AWSCredentials("none", "none"));
}

std::optional<Error> AwsIdentity::problem() const {
  const std::scoped_lock lock(mutex_);
  return present_ ? std::nullopt : std::optional(present_.error());
}

}  // namespace etcdop::store
