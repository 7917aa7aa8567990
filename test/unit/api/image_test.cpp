#include "api/image.h"

#include <gtest/gtest.h>

namespace etcdop::api {
namespace {

const std::string kDigest = "sha256:" + std::string(64, 'a');

TEST(Image, AMirrorTakesThePlaceOfTheHostOnly) {
  EXPECT_EQ(relocate_image("quay.io/coreos/etcd:v3.5.16", "m.test/team"), "m.test/team/coreos/etcd:v3.5.16");
  EXPECT_EQ(relocate_image("localhost/etcd@" + kDigest, "m.test"), "m.test/etcd@" + kDigest);
  EXPECT_EQ(relocate_image("host:5000/etcd", "m.test"), "m.test/etcd");
  EXPECT_EQ(relocate_image("team/etcd:1.0", "m.test"), "m.test/team/etcd:1.0");
  EXPECT_EQ(relocate_image("etcd-operator:0.10.0", "m.test"), "m.test/etcd-operator:0.10.0");
  EXPECT_EQ(relocate_image("m.test/team/etcd", "m.test/team"), "m.test/team/etcd");
  EXPECT_EQ(relocate_image("quay.io/coreos/etcd", ""), "quay.io/coreos/etcd");
}

TEST(Image, DigestsPinOnlyTheDefaultRepository) {
  const ImageSource source{"m.test", {{{4, 37}, kDigest}}};
  const ClusterSpec exact{.version = Version{5, 16}, .image = "own.test/etcd:tuned"};
  EXPECT_EQ(etcd_image(exact, {5, 16}, source), "m.test/etcd:tuned");
  EXPECT_EQ(etcd_image(exact, {4, 37}, source), "m.test/coreos/etcd:v3.4.37@" + kDigest);
  EXPECT_EQ(etcd_image({.repository = "own.test/etcd"}, {4, 37}, source), "m.test/etcd:v3.4.37");
}

TEST(Image, MistakesInFlagsAreRefused) {
  EXPECT_EQ(parse_registry("m.test:5000/team/"), "m.test:5000/team");
  for (const char* text : {"https://m.test", "m.test/Team", "m.test/etcd:v3", "m test", "/team"})
    EXPECT_FALSE(parse_registry(text)) << text;
  EXPECT_EQ(parse_pinned_digest("v3.5.16=" + kDigest)->second, kDigest);
  for (const std::string& text : {"3.5=" + kDigest, kDigest, std::string("3.5.16=sha256:abc"), std::string("3.5.16")})
    EXPECT_FALSE(parse_pinned_digest(text)) << text;
}

}  // namespace
}  // namespace etcdop::api
