#include "plugin/redact.h"

#include <gmock/gmock.h>

#include "base/json.h"

namespace etcdop::plugin {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(Redaction, LeavesOutWhatMayBeSecretInAnObjectAndInItsCopies) {
  Json pod = Json::parse(R"({"containers": [
      {"name": "etcd", "command": ["--data-dir"],
       "env": [{"name": "ETCD_LOG_LEVEL", "value": "debug"}, {"name": "ETCD_ROOT_PASSWORD", "value": "hunter2"}]},
      {"name": "side", "args": ["--token=hunter2"], "env": [{"name": "TOKEN", "Value": "hunter2"}]}]})");
  pod["annotations"]["last-applied-configuration"] = to_text(pod);
  EXPECT_THAT(to_text(redact_object(pod)),
              AllOf(HasSubstr("--data-dir"), HasSubstr("debug"), Not(HasSubstr("hunter2"))));
}

TEST(Redaction, CutsALineOfALogAtAValue) {
  EXPECT_EQ(redact_log("started\nslow request key:\"/a\" value:\"hunter2\" took 1s"),
            "started\nslow request key:\"/a\" (left out)\n");
}

}  // namespace
}  // namespace etcdop::plugin
