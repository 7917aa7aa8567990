#include "launcher/first_start.h"

#include <gtest/gtest.h>

namespace etcdop::launcher {
namespace {

// The age at which a joiner that never answers is restarted, if the others list it from `listed` on.
std::optional<Duration> restart_of_joiner(Duration listed) {
  JoinWatch watch;
  for (Duration age = 0s; age < 10s; age += 50ms)
    if (watch.needs_restart(age, [&] { return age >= listed; })) return age;
  return std::nullopt;
}

TEST(FirstStart, AJoinerIsRestartedOnlyIfItIsListedSoonAndStaysSilent) {
  EXPECT_EQ(restart_of_joiner(0s), 400ms);
  EXPECT_EQ(restart_of_joiner(1s), 1200ms);
  EXPECT_EQ(restart_of_joiner(3s), std::nullopt);
}

TEST(FirstStart, NoTwoInitialMembersStartAtOnce) {
  const std::string cluster = "db-10=http://a,db-1=http://b,db-2=http://c";
  EXPECT_EQ(delay_of_bootstrap("db-10", cluster), 0s);
  EXPECT_GT(delay_of_bootstrap("db-1", cluster), 0s);
  EXPECT_GT(delay_of_bootstrap("db-2", cluster), delay_of_bootstrap("db-1", cluster));
}

}  // namespace
}  // namespace etcdop::launcher
