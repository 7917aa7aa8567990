// The annotations that are stored in users' clusters. The samples never change.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/file.h"
#include "base/json.h"
#include "plan/model/state.h"

namespace etcdop::plan {
namespace {

using testing::ElementsAre;

std::string sample(const std::string& name) { return read_file("test/unit/plan/samples/" + name + ".json").value(); }

// A blank field means the same as none.
bool is_blank(const Json& value) {
  if (value.is_object()) return std::ranges::all_of(value, is_blank);
  return value.empty() || value == Json("") || value == "{}" || value == 0 || value == false;
}

// Nothing in the sample is lost on the way through the struct. A later release may add fields.
void expect_whole(const std::string& name, auto decode) {
  const auto decoded = decode(sample(name));
  ASSERT_TRUE(decoded) << name << ": " << decoded.error().message;
  const Json written = Json::parse(encode(*decoded)).flatten();
  const Json fields = Json::parse(sample(name)).flatten();
  for (const auto& [path, value] : fields.items()) {
    if (!written.contains(path) && is_blank(value)) continue;
    EXPECT_EQ(written.value(path, Json()), value) << name << path;
  }
}

TEST(Formats, EverySampleOpensWhole) {
  expect_whole("state-v1", decode_cluster_state);
  expect_whole("state-recovering-v1", decode_cluster_state);
  expect_whole("state-upgrading-v1", decode_cluster_state);
  expect_whole("state-adopted-v1", decode_cluster_state);
  expect_whole("state-standby-v1", decode_cluster_state);
  expect_whole("external-state-v1", decode_maintenance_log);
  expect_whole("member-v1", decode_member_metadata);
  expect_whole("restore-v1", decode_restore_request);
  expect_whole("restore-keys-v1", decode_restore_request);
  expect_whole("orders-v1", protocol::decode_launcher_config);
  expect_whole("report-v1", protocol::decode_launcher_status);
  expect_whole("program-v1", protocol::decode_etcd_command);
}

TEST(Formats, ARestoreRequestKeepsWhatCarriesItOn) {
  const RestoreRequest request{"1f", "r", {"ab", 7}, "uid", "etcd_v3", "c.before-r", 3};
  EXPECT_EQ(decode_restore_request(R"({"version":1,"id":"1f","name":"r","seed":{"sha256":"ab","revisionBump":7},
              "restoreUID":"uid","key":"etcd_v3","replaced":"c.before-r","revision":3})"),
            request);
  EXPECT_EQ(decode_restore_request(encode(request)), request);
}

TEST(Formats, TheStateThatARecoveryReplacesOpensWhole) {
  Json recovering = Json::parse(sample("state-recovering-v1"));
  recovering["origin"]["wayBack"] = sample("state-v1");
  const ClusterState state = decode_cluster_state(to_text(recovering)).value();
  EXPECT_THAT(std::get<Origin::Delivering>(state.origin->progress).replaced,
              ElementsAre(decode_cluster_state(sample("state-v1")).value()));
  EXPECT_EQ(decode_cluster_state(encode(state)), state);
}

TEST(Formats, ARecoveryThatIsYetToStartNeedsItsSnapshot) {
  ClusterState state = decode_cluster_state(sample("state-recovering-v1")).value();
  state.origin->progress = Origin::Delivering{};
  for (Member& member : state.members) member.membership = Member::Planned{Member::Entry::Bootstrap};
  EXPECT_TRUE(decode_cluster_state(encode(state)));
  state.restore_snapshot.reset();
  EXPECT_TRUE(failed_with(decode_cluster_state(encode(state)), Code::Corrupt));
}

TEST(Formats, ANewerOneIsToldFromADamagedOne) {
  EXPECT_TRUE(failed_with(decode_cluster_state(R"({"version": 2})"), Code::Unsupported));
  for (const char* text : {"", "{}", "[1]", R"({"version": 1})", R"({"version": 1, "members": 5, "templates": [1]})"})
    EXPECT_TRUE(failed_with(decode_cluster_state(text), Code::Corrupt)) << text;
}

// If these changed, upgrading the operator would restart every member.
TEST(Formats, TemplateHashesNeverChange) {
  EXPECT_EQ(Template{}.pod_id(), "79f2b210d88706a9");
  const Template stored = decode_cluster_state(sample("state-v1"))->templates.at("t");
  EXPECT_EQ(stored.pod_id(), "82686c2ed0cd8946");
  EXPECT_EQ(stored.id(), "308e354f73557f96");
  EXPECT_EQ(stored.pod.pvc->shape, "aea02b75d5aa1971");
}

}  // namespace
}  // namespace etcdop::plan
