#pragma once

#include <aws/s3/S3EndpointProvider.h>

namespace etcdop::store {

// The SDK's own provider of endpoints, but for two things. All clients share one copy of the parsed rules, which take
// more memory than the rest of a change log. And with a custom domain the host stands for the bucket, so that is named
// nowhere in a request.
class S3Endpoints : public Aws::S3::Endpoint::S3EndpointProviderBase {
 public:
  explicit S3Endpoints(bool custom_domain) : custom_domain_(custom_domain) {}

  void InitBuiltInParameters(const Aws::S3::S3ClientConfiguration& config) override {
    built_in_.SetFromClientConfiguration(config);
  }
  void InitBuiltInParameters(const Aws::S3::S3ClientConfiguration& config, const Aws::String& service) override {
    built_in_.SetFromClientConfiguration(config, service);
  }
  void OverrideEndpoint(const Aws::String& endpoint) override { built_in_.OverrideEndpoint(endpoint); }
  Aws::S3::Endpoint::S3ClientContextParameters& AccessClientContextParameters() override { return context_; }
  [[nodiscard]] const Aws::S3::Endpoint::S3ClientContextParameters& GetClientContextParameters() const override {
    return context_;
  }

  [[nodiscard]] Aws::Endpoint::ResolveEndpointOutcome ResolveEndpoint(
      const Aws::Endpoint::EndpointParameters& given) const override {
    static const Rules rules;
    Aws::Endpoint::EndpointParameters parameters = given;
    if (custom_domain_) std::erase_if(parameters, [](const auto& one) { return one.GetName() == "Bucket"; });
    return Aws::Endpoint::ResolveEndpointDefaultImpl(rules.m_crtRuleEngine, built_in_.GetAllParameters(),
                                                     context_.GetAllParameters(), parameters);
  }

 private:
  struct Rules : Aws::S3::Endpoint::S3EndpointProvider {
    using S3EndpointProvider::m_crtRuleEngine;
  };

  bool custom_domain_;
  Aws::S3::Endpoint::S3BuiltInParameters built_in_;
  Aws::S3::Endpoint::S3ClientContextParameters context_;
};

}  // namespace etcdop::store
