// The stored formats of a change log.

#include <random>

#include "backup/change_log.h"
#include "backup/segment.h"
#include "unit/backup/fixture.h"

namespace etcdop::backup {
namespace {

using e2e::must;
using testing::HasSubstr;

// Written by another implementation, from the description in docs/change-log.md.
std::string sample() { return must(read_file("test/unit/backup/samples/segment-v1")); }

TEST(Segment, VersionOneStaysReadable) {
  const Segment segment = must(decode_segment(sample()));
  EXPECT_EQ(segment.timeline, "000000001-1772197509000-cdf818194e3a8c32");
  EXPECT_EQ(segment.lifetimes, (Lifetimes{{-7, 3600s}}));
  ASSERT_EQ(segment.revisions.size(), 2);
  EXPECT_EQ(segment.revisions[0].time, parse_time("2026-02-27T13:05:09.250Z"));
  EXPECT_EQ(segment.revisions[0].changes.at(0).item, (etcd::KeyValue{"a", std::string("\0\xff", 2), 200, 300, 4, -7}));
  EXPECT_TRUE(segment.revisions[1].changes.at(0).is_delete);
  EXPECT_EQ(segment.revisions[1].changes.at(1).item, (etcd::KeyValue{"b", "", 301, 301, 1, 0}));
  EXPECT_EQ(segment.revisions[0].after, std::nullopt);
}

TEST(Segment, VersionTwoStaysReadable) {
  const std::string second = must(read_file("test/unit/backup/samples/segment-v2"));
  Segment segment = must(decode_segment(sample()));
  for (Revision& revision : segment.revisions) revision.after = revision.time - 500ms;
  EXPECT_EQ(encode(segment), second);
  EXPECT_EQ(encode(must(decode_segment(second))), second);

  std::string newer = second.substr(0, second.size() - 32);
  newer[8] = 3;
  EXPECT_THAT(refusal(decode_segment(with_trailer(newer))), HasSubstr("newer etcd-operator"));
}

TEST(Segment, MayHoldOnlyLeases) {
  using namespace std::string_literals;
  const Segment segment{.timeline = "t", .lease_updates = {{Time(5ms), 3, 4, true, {{7, 60s}}}}};
  const std::string bytes = with_trailer("etcdclog\2\1t\0"s + "\0\5\3\4\1"s + "\1\7\x3c");
  EXPECT_EQ(encode(segment), bytes);
  EXPECT_EQ(must(decode_segment(bytes)).lease_updates, segment.lease_updates);
}

TEST(Segment, NoticesEveryCutAndEveryChangedByte) {
  const std::string good = sample();
  for (std::size_t offset = 0; offset < good.size(); ++offset) {
    EXPECT_TRUE(failed_with(decode_segment(good.substr(0, offset)), Code::Corrupt)) << offset;
    EXPECT_TRUE(failed_with(decode_segment(flipped(good, offset)), Code::Corrupt)) << offset;
  }
}

// With the checksum fixed, so that the damage reaches the parser.
TEST(Segment, ReadsAnyBytesSafely) {
  const std::string good = sample().substr(0, sample().size() - 32);
  std::mt19937_64 dice(20260227);  // NOLINT(bugprone-random-generator-seed): every run is to be the same
  int accepted = 0;
  constexpr int kRounds = 20'000;
  for (int round = 0; round < kRounds; ++round) {
    std::string body = good;
    for (std::size_t edits = 1 + (dice() % 3); edits > 0 && body.size() > 9; --edits) {
      const std::size_t offset = 9 + (dice() % (body.size() - 9));
      const char byte = dice() % 3 == 0 ? '\xff' : static_cast<char>(dice());
      body.replace(offset, dice() % 8 == 0 ? dice() % 40 : dice() % 2, dice() % 8 == 0 ? dice() % 12 : 1, byte);
    }
    const auto segment = decode_segment(with_trailer(body));
    if (!segment) {
      ASSERT_EQ(segment.error().code, Code::Corrupt) << round;
      continue;
    }
    ++accepted;
    ASSERT_EQ(segment->revisions.back().number - segment->revisions.front().number + 1, std::ssize(segment->revisions))
        << round;
    ASSERT_EQ(encode(must(decode_segment(encode(*segment)))), encode(*segment)) << round;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kRounds);
}

TEST(LogNames, EachVersionStaysReadable) {
  const LogNames names("shop/etcd");
  const std::string old = "000000009-1900000000000-aa";  // from a clock that was ahead
  const std::string latest = "000000010-1772197509000-bb";
  const std::string snapshot = "shop/etcd_v41_2026-02-27-13:05:09";
  std::vector<store::Object> index{
      {"shop/etcd_log/index/1_" + latest + "_0000000000000000045_42_1772197509250_v41_2026-02-27-13:05:09"},
      {"shop/etcd_log/index/1_" + old + "_0000000000000000901_900_1900000000000_v900_2030-03-17-17:46:40"},
      {"shop/etcd_log/index/notes.txt"}};
  const std::vector<Timeline> timelines = must(names.timelines(index, {{snapshot}}));
  ASSERT_EQ(timelines.size(), 2);
  EXPECT_EQ(timelines[0].oldest_present(), nullptr);
  EXPECT_EQ(timelines[1].cluster_id(), 0xbb);
  const Time time = *parse_time("2026-02-27T13:05:09.250Z");
  EXPECT_EQ(timelines[1].bases.at(0), (Base{latest, 45, 42, time, snapshot, true, 1}));
  EXPECT_EQ(names.key_of(timelines[1].bases[0]), index[0].key);
  EXPECT_GT(next_timeline(timelines, 0, Time{}), latest);

  const std::string folder = names.folder(latest, 45);
  const std::string key = "shop/etcd_log/" + latest + "/0000000000000000045/0000000000000000045-50-1772197509250";
  EXPECT_EQ(spans_of(folder, {{key, 7}, {key + ".bak"}, {folder + "9-8-7"}}),
            (std::vector<Span>{{key, 45, 50, time, 7}}));
  EXPECT_EQ(names.replayed_at("shop/etcd_log/replayed/1772197509250_v50"), time);

  EXPECT_EQ(spans_of(folder, {{key + "-1772197508250"}}).at(0).complete_to, time - 1s);
  index.push_back(
      {"shop/etcd_log/index/2_" + latest + "_0000000000000000051_50_1772197509250_v50_2026-02-27-13:05:09"});
  EXPECT_EQ(must(names.timelines(index, {})).at(1).bases.size(), 2);
  index.push_back({"shop/etcd_log/index/3_anything"});
  EXPECT_THAT(refusal(names.timelines(index, {})), HasSubstr("newer etcd-operator"));
}

}  // namespace
}  // namespace etcdop::backup
