#include <gmock/gmock.h>

#include "base/text.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::pki {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Time kStart = *parse_time("2030-01-01T00:00:00Z");

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

class Pki : public testing::Test {
 protected:
  KeyPair ca = make_ca("authority", kStart, kStart + 100h).value();
  LeafRequest request{.common_name = "member",
                      .dns_names = {"*.example.default.svc", "Localhost"},
                      .ip_addresses = {"127.0.0.1", "fd00:0::1"},
                      .for_servers = true,
                      .not_before = kStart + 1h,
                      .not_after = kStart + 10h};
  KeyPair leaf = issue(ca, request).value();
};

TEST(Encoding, Base64RoundTripsEveryLength) {
  EXPECT_EQ(base64_encode("etcd"), "ZXRjZA==");
  for (std::size_t size = 0; size < 100; ++size) {
    const std::string bytes = random_bytes(size);
    EXPECT_EQ(base64_decode(base64_encode(bytes)).value(), bytes);
  }
  EXPECT_EQ(base64_decode(" ZXRj\r\nZA==\n").value(), "etcd");
}

TEST(Encoding, RefusesBrokenBase64) {
  for (const char* text : {"ZXRjZA", "ZX=jZA==", "ZXRjZ===", "ZXRjZA=A", "ZXR!", "====", "ZXRj----"})
    EXPECT_TRUE(failed_with(base64_decode(text), Code::Invalid)) << text;
}

TEST(Encoding, HashesAndRandomness) {
  EXPECT_EQ(sha256_hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_NE(random_bytes(16), random_bytes(16));
}

TEST_F(Pki, ReadsBackWhatWasIssued) {
  const Certificate read = parse_certificates(leaf.certificate).value().at(0);
  EXPECT_EQ(read.common_name, "member");
  EXPECT_EQ(read.dns_names, request.dns_names);
  EXPECT_THAT(read.ip_addresses, ElementsAre("127.0.0.1", "fd00::1"));
  EXPECT_TRUE(read.for_servers);
  EXPECT_FALSE(read.for_clients);
  EXPECT_FALSE(read.is_ca);
  EXPECT_EQ(read.not_before, request.not_before);
  EXPECT_EQ(read.not_after, request.not_after);
  EXPECT_EQ(read.pem, leaf.certificate);
  EXPECT_TRUE(parse_certificates(ca.certificate)->at(0).is_ca);

  const auto lines = split(trim(leaf.certificate), '\n');
  EXPECT_EQ(read.fingerprint, sha256_hex(base64_decode(join({lines.begin() + 1, lines.end() - 1}, "")).value()));
}

TEST_F(Pki, IssuesWithNoNamesAtAll) {
  const KeyPair bare = issue(ca, {.for_clients = true, .not_before = kStart, .not_after = kStart + 2min}).value();
  EXPECT_EQ(parse_certificates(bare.certificate)->at(0).common_name, "");
  EXPECT_TRUE(verify_chain(bare.certificate, ca.certificate, kStart + 1min));
}

TEST_F(Pki, ReadsPemAsPeopleSaveIt) {
  const std::string bundle = leaf.certificate + ca.certificate;
  const auto lines = split(bundle, '\n');
  const auto expected = parse_certificates(bundle).value();
  ASSERT_EQ(expected.size(), 2);
  for (const std::string& variant :
       {join(lines, "\r\n"), join(lines, "\n\n"), join(lines, " \n    "), "\xef\xbb\xbf" + bundle, bundle + "\n\n",
        std::string(trim(leaf.certificate)) + std::string(trim(ca.certificate)),
        "subject=member\n" + leaf.certificate + leaf.key + ca.certificate}) {
    EXPECT_EQ(parse_certificates(variant).value_or(std::vector<Certificate>()), expected) << variant;
  }
  EXPECT_TRUE(check_key({leaf.certificate, join(split(leaf.key, '\n'), "\r\n")}));
}

TEST_F(Pki, NamesWhatIsWrongWithPem) {
  EXPECT_THAT(error_of(parse_certificates("")), HasSubstr("no PEM certificate"));
  EXPECT_THAT(error_of(parse_certificates(leaf.key)), HasSubstr("no PEM certificate"));
  EXPECT_THAT(error_of(parse_certificates(ca.certificate + leaf.certificate.substr(0, 200))),
              HasSubstr("certificate 2 is damaged"));
  EXPECT_EQ(error_of(check_key({leaf.certificate, ca.key})), "the private key does not match the certificate");
  EXPECT_EQ(error_of(check_key({leaf.certificate, leaf.key.substr(0, 90)})), "no readable PEM private key found");
  EXPECT_THAT(error_of(check_key({leaf.certificate, "-----BEGIN ENCRYPTED PRIVATE KEY-----"})), HasSubstr("encrypted"));
}

TEST_F(Pki, VerifiesAtTheGivenTime) {
  EXPECT_TRUE(verify_chain(leaf.certificate, ca.certificate, kStart + 5h));
  EXPECT_EQ(error_of(verify_chain(leaf.certificate, ca.certificate, kStart + 1min)),
            "the certificate is not valid until 2030-01-01T01:00:00Z");
  EXPECT_EQ(error_of(verify_chain(leaf.certificate, ca.certificate, kStart + 11h)),
            "the certificate expired at 2030-01-01T10:00:00Z");
  request.not_after = kStart + 200h;
  EXPECT_THAT(error_of(verify_chain(issue(ca, request)->certificate, ca.certificate, kStart + 150h)),
              HasSubstr("its CA's certificate expired"));
}

TEST_F(Pki, TellsCasOfOneNameApart) {
  const KeyPair replacement = make_ca("authority", kStart, kStart + 100h).value();
  EXPECT_THAT(error_of(verify_chain(leaf.certificate, replacement.certificate, kStart + 5h)), HasSubstr("not signed"));
  EXPECT_TRUE(verify_chain(leaf.certificate, replacement.certificate + ca.certificate, kStart + 5h));
  EXPECT_FALSE(verify_chain(leaf.certificate + ca.certificate, replacement.certificate, kStart + 5h));
}

TEST_F(Pki, RefusesRequestsThatCannotBeMet) {
  const auto changed = [&](void (*change)(LeafRequest&)) {
    LeafRequest copy = request;
    change(copy);
    return error_of(issue(ca, copy));
  };
  EXPECT_THAT(changed([](LeafRequest& leaf) { leaf.ip_addresses = {"10.0.0"}; }), HasSubstr("not an IP address"));
  EXPECT_THAT(changed([](LeafRequest& leaf) { leaf.dns_names = {"a b"}; }), HasSubstr("not a DNS name"));
  EXPECT_THAT(changed([](LeafRequest& leaf) { leaf.common_name.resize(65, 'x'); }), HasSubstr("longer than 64"));
  EXPECT_THAT(changed([](LeafRequest& leaf) { leaf.not_after = leaf.not_before; }), HasSubstr("end after"));
  EXPECT_THAT(error_of(issue(leaf, request)), HasSubstr("not a CA's"));
  EXPECT_THAT(error_of(issue({ca.certificate, leaf.key}, request)), HasSubstr("does not match"));
}

TEST_F(Pki, MatchesHostsAsGoDoes) {
  const Certificate read = parse_certificates(leaf.certificate).value().at(0);
  for (const char* host : {"a.example.default.svc", "A.Example.default.svc.", "localhost", "127.0.0.1", "fd00::0:1"})
    EXPECT_TRUE(matches_host(read, host)) << host;
  for (const char* host :
       {"example.default.svc", ".example.default.svc", "a.b.example.default.svc", "member", "::1", ""}) {
    EXPECT_FALSE(matches_host(read, host)) << host;
  }
}

}  // namespace
}  // namespace etcdop::pki
