#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/file.h"
#include "base/text.h"
#include "base/time.h"

namespace etcdop {
namespace {

TEST(Time, ReadsFractionsAndOffsets) {
  const Time noon = std::chrono::sys_days{2024y / 2 / 29} + 12h;
  EXPECT_EQ(format_time(noon + 999ms), "2024-02-29T12:00:00Z");
  EXPECT_EQ(parse_time("2024-02-29T12:00:00Z"), noon);
  EXPECT_EQ(parse_time("2024-02-29T12:00:00.250917Z"), noon + 250ms);
  EXPECT_EQ(parse_time("2024-02-29T13:30:00+01:30"), noon);
}

TEST(Time, RefusesWhatIsNotRfc3339) {
  for (const char* text : {"", "2024-02-29", "2024-02-29T12:00:00", "2023-02-29T12:00:00Z", "2024-02-29T12:00:00Zx"})
    EXPECT_EQ(parse_time(text), std::nullopt) << text;
}

TEST(Duration, RoundTrips) {
  for (const char* text : {"90d", "1h30m", "2s500ms"}) EXPECT_EQ(format_duration(*parse_duration(text)), text);
  for (const char* text : {"", "5", "h", "-1h", "1.5h", "1y", "4294967295d1s"})
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
}

TEST(Backoff, DoublesUpToItsLimit) {
  EXPECT_EQ(backoff(1, 1s, 1min), 1s);
  EXPECT_EQ(backoff(4, 1s, 1min), 8s);
  EXPECT_EQ(backoff(1000, 1s, 1min), 1min);
}

TEST(Text, SplitKeepsEmptyParts) { EXPECT_THAT(split("a,,b,", ','), testing::ElementsAre("a", "", "b", "")); }

TEST(Text, StableHashIsFnv1a) { EXPECT_EQ(to_hex(stable_hash("foobar")), "85944171f73967e8"); }

TEST(Text, BracketsIpv6Addresses) {
  EXPECT_EQ(host_and_port("fd00::1", 2379), "[fd00::1]:2379");
  EXPECT_EQ(host_and_port("192.0.2.1", 2379), "192.0.2.1:2379");
}

TEST(File, IsReplacedWhole) {
  const auto path = std::filesystem::path(testing::TempDir()) / ("replaced-" + std::to_string(getpid()));
  ASSERT_TRUE(replace_file(path, "a long first content"));
  ASSERT_TRUE(replace_file(path, "short"));
  EXPECT_EQ(read_file(path), "short");
  std::filesystem::remove(path);
  EXPECT_TRUE(failed_with(read_file(path), Code::NotFound));
}

}  // namespace
}  // namespace etcdop
