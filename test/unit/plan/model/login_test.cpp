// How clients get in: certificates or none, whose they are, and the kind of token.

#include <gmock/gmock.h>

#include <ranges>

#include "base/json.h"
#include "plan/auth/tokens.h"
#include "plan/model/protection.h"
#include "plan/tls/cert_manager.h"
#include "plan/tls/issuing.h"
#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Logins : public Rules {
 protected:
  void ask(const std::string& fields) {
    observed = {.fresh = true, .name = "db", .namespace_name = "ns", .uid = "uid"};
    observed.spec = api::read_cluster_spec(Json::parse(R"({"size": 1, )" + fields + "}"), observed.findings);
    ASSERT_THAT(observed.findings.errors, ElementsAre());
  }
  [[nodiscard]] ClusterState first_state() const { return std::get<SaveState>(plan().steps.at(0).action).state; }
};

TEST_F(Logins, TheKeyForTokensComesBeforeTheFirstMember) {
  ask(R"("auth": {"rootSecret": "root"})");
  observed.auth.token_key = Auth::Presence::Missing;
  EXPECT_TRUE(std::holds_alternative<CreateTokenKey>(plan().steps.at(0).action));
  observed.may_write_secrets = false;
  EXPECT_FALSE(first_state().defaults.signed_tokens);
  observed.auth.token_key = Auth::Presence::Present;
  EXPECT_TRUE(first_state().defaults.signed_tokens);
}

TEST_F(Logins, TokensAreSignedByAllMembersOrByNone) {
  for (const char* obstacle : {R"("version": "3.4.37")", R"("etcd": {"extraArgs": ["--auth-token=simple"]})"}) {
    ask(R"("auth": {"rootSecret": "root"}, )" + std::string(obstacle));
    observed.auth.token_key = Auth::Presence::Present;
    EXPECT_FALSE(first_state().defaults.signed_tokens) << obstacle;
  }
  run({5, 37});
  observed.spec.root_secret = "root";
  observed.auth.token_key = Auth::Presence::Present;
  EXPECT_FALSE(can_sign_tokens(view(), {5, 37})) << "its members have started without";
}

TEST_F(Logins, TlsWithNoClientCertificatesProtectsNothingUntilAuthIsOn) {
  ask(R"("TLS": {"auto": {}, "clientAuth": "None"}, "auth": {"rootSecret": "root"})");
  observed.state = first_state();
  observed.auth.state = Auth::State::Off;
  EXPECT_FALSE(is_protected(view()));
  EXPECT_TRUE(awaits_auth(view()));
}

TEST_F(Logins, CipherSuitesThatOurKeysCannotServeAreWarnedOf) {
  const std::string suites = R"("etcd": {"extraArgs": ["--cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"]}, )";
  const auto warnings = [&] {
    return plan().notices | std::views::transform(&Event::reason) | std::ranges::to<std::vector>();
  };
  ask(suites + R"("TLS": {"auto": {}})");
  EXPECT_THAT(warnings(), Contains("CipherSuites"));
  ask(suites + R"("TLS": {"auto": {"keyAlgorithm": "RSA"}})");
  EXPECT_THAT(warnings(), testing::Not(Contains("CipherSuites")));
}

TEST_F(Logins, ACommonNameUnderAuthIsWarnedOfAsItIsIssued) {
  ask(R"("TLS": {"auto": {"clients": [{"secretName": "named", "commonName": "app"}]}}, "auth": {"rootSecret": "root"})");
  observed.state = first_state();
  observed.authority = {.name = "db-auto-ca", .content = Authority{.issued = now, .expiry = now + 100000h}};
  for (const std::string& name : leaf_secret_names(observed, observed.spec)) observed.leaves.push_back({.name = name});
  std::vector<Step> steps;
  sync_secrets(view(), steps);
  std::vector<std::string> warnings;
  for (const Step& step : steps)
    for (const Event& event : step.events)
      if (event.warning) warnings.push_back(event.message);
  EXPECT_THAT(warnings, ElementsAre(testing::StartsWith("Secret named: with auth on, etcd's JSON gateway")));
}

TEST_F(Logins, CertManagerIsAskedOnceAndQuotedWhenItDoesNotIssue) {
  ask(R"("TLS": {"certManager": {"issuerRef": {"name": "corp"}, "extraSANs": ["10.0.0.1"]}})");
  observed.state = first_state();
  observed.certificates = {{.name = "db-cm-server"}, {.name = "db-cm-client", .uid = "1", .owner = Owner::Another}};
  std::vector<Step> steps;
  sync_certificates(view(), steps);
  ASSERT_EQ(steps.size(), 1);
  const std::string asked = std::get<ApplyCertificate>(steps[0].action).spec;
  EXPECT_THAT(Json::parse(asked)["dnsNames"], Contains("db-client.ns.svc"));
  EXPECT_THAT(Json::parse(asked)["ipAddresses"], ElementsAre("10.0.0.1"));

  observed.certificates[0] = {"db-cm-server", "2", Owner::Us, to_hex(stable_hash(asked)), now, "no such issuer"};
  sync_certificates(view(), steps);
  EXPECT_EQ(steps.size(), 1);
  EXPECT_EQ(awaited_from_cert_manager(view(), "db-cm-server").value().reason, Reason::Creating);
  now += 1min;
  EXPECT_THAT(awaited_from_cert_manager(view(), "db-cm-server").value().message, HasSubstr("no such issuer"));
}

}  // namespace
}  // namespace etcdop::plan
