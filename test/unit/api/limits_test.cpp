#include "api/reader.h"

#include <gmock/gmock.h>

#include "api/backup.h"
#include "api/cluster.h"
#include "api/external.h"
#include "api/restore.h"
#include "base/json.h"

namespace etcdop::api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Json spec_of_depth(int levels) {
  Json value = "text";
  for (int level = 3; level <= levels; ++level) value = {{"values", std::move(value)}};
  return {{"size", 3}, {"pod", {{"affinity", std::move(value)}}}};
}

Json spec_of_size(std::size_t bytes) {
  Json spec{{"size", 3}, {"pod", {{"annotations", {{"filler", ""}}}}}};
  spec["pod"]["annotations"]["filler"] = std::string(bytes - to_text(spec).size(), 'x');
  return spec;
}

std::vector<std::string> errors_in(const Json& spec) {
  Findings findings;
  read_cluster_spec(spec, findings);
  return findings.errors;
}

TEST(Limits, ASpecMayReachThemAndNotPassThem) {
  EXPECT_THAT(errors_in(spec_of_depth(kDeepestSpec)), ElementsAre());
  EXPECT_THAT(errors_in(spec_of_depth(kDeepestSpec + 1)), ElementsAre("spec: is nested more than 32 levels deep"));
  EXPECT_THAT(errors_in(spec_of_size(kLargestSpec)), ElementsAre());
  EXPECT_THAT(errors_in(spec_of_size(kLargestSpec + 1)),
              ElementsAre("spec: takes 32769 bytes as JSON, and the limit is 32768"));
}

TEST(Limits, HoldForEveryKind) {
  const Json spec = spec_of_size(kLargestSpec + 1);
  Findings findings;
  read_backup_spec(spec, findings);
  read_restore_spec(spec, findings);
  read_external_spec("name", spec, findings);
  EXPECT_THAT(findings.errors, testing::AllOf(testing::SizeIs(3), testing::Each(HasSubstr("the limit is 32768"))));
}

TEST(Limits, DoNotApplyToASpecThatWasStored) {
  Findings findings;
  EXPECT_EQ(read_stored_cluster_spec(spec_of_size(2 * kLargestSpec), findings).size, 3);
}

TEST(Limits, OnlyTheFirstUnknownFieldsAreNamed) {
  Json spec{{"size", 3}};
  for (int key = 1000; key < 3000; ++key) spec["pod"]["affinity"][std::to_string(key)] = 1;
  Findings findings;
  read_cluster_spec(spec, findings);
  EXPECT_THAT(findings.errors, ElementsAre());
  ASSERT_EQ(findings.ignored.size(), 21);
  EXPECT_THAT(findings.ignored.front(), HasSubstr("spec.pod.affinity.1000"));
  EXPECT_THAT(findings.ignored.back(), HasSubstr("further fields"));
}

}  // namespace
}  // namespace etcdop::api
