// The parsers of what a store holds, on damaged input.

#include <gtest/gtest.h>

#include <fstream>

#include "backup/change_log.h"
#include "backup/segment.h"
#include "backup/snapshot.h"
#include "base/file.h"
#include "base/text.h"
#include "datadir/accounts.h"
#include "datadir/database.h"
#include "e2e/harness/backup_stores.h"
#include "e2e/harness/command.h"
#include "unit/drain.h"
#include "unit/fuzz/vary.h"

namespace etcdop::fuzz {
namespace {

using backup::stream_of;

constexpr std::size_t kChecksumSize = 32;

std::string without_checksum(const std::string& bytes) { return bytes.substr(0, bytes.size() - kChecksumSize); }

// So that the damage reaches the parser.
std::string with_checksum(const std::string& body) { return drain(backup::with_checksum(stream_of(body))).value(); }

// As etcd 3.5 has written it.
std::string any_database() {
  return e2e::attempt("tar -xzOf test/unit/launcher/samples/volume-0.10.tar.gz --wildcards '*/snap/db'").out;
}

TEST(Fuzz, EncryptedObjects) {
  const std::string key(32, 'k');
  const std::string sealed =
      drain(backup::encrypted(backup::compressed(stream_of("a few words, a few words")), key)).value();
  vary_bytes({sealed}, [&](const std::string& bytes) {
    const auto opened = drain(backup::decoded(stream_of(bytes), {key}));
    EXPECT_EQ(opened.has_value(), bytes == sealed);
  });
}

TEST(Fuzz, Segments) {
  const auto body_of = [](const std::string& name) {
    return without_checksum(read_file("test/unit/backup/samples/" + name).value());
  };
  vary_bytes({body_of("segment-v1"), body_of("segment-v2")}, [](const std::string& body) {
    const auto segment = backup::decode_segment(with_checksum(body));
    if (!segment) return;
    for (std::size_t index = 1; index < segment->revisions.size(); ++index)
      EXPECT_EQ(segment->revisions[index].number - segment->revisions[index - 1].number, 1);
    EXPECT_EQ(encode(backup::decode_segment(encode(*segment)).value()), encode(*segment));
  });
}

TEST(Fuzz, Databases) {
  const std::string good = any_database();
  const auto read = [](const std::string& database) -> Result<std::int64_t> {
    backup::Digest digest;
    backup::Contents contents;
    datadir::AccountFinder finder;
    const std::string snapshot = with_checksum(database);
    backup::size_by_head(snapshot);
    RETURN_IF_ERROR(backup::inspected(backup::checked(stream_of(snapshot), digest),
                                      contents)(std::bind_front(&datadir::AccountFinder::add, &finder)));
    const datadir::Accounts accounts = TRY(finder.finish());
    EXPECT_EQ(datadir::Accounts::decode(accounts.encode()).value().state(), accounts.state());
    return contents.revision;
  };
  ASSERT_GT(read(good).value_or(0), 1);
  vary_bytes({good}, [&](const std::string& database) { std::ignore = read(database); }, /*cost=*/4);
}

TEST(Fuzz, DatabaseFiles) {
  const e2e::TemporaryFolder folder;
  const std::string last_key(17, '\xff');
  // What has passed the check takes one more key, and passes again.
  const auto passes = [&](const std::string& bytes) {
    std::ofstream(folder / "db") << bytes;
    auto database = datadir::Database::open_file(folder / "db");
    if (!database || !database->check()) return false;
    if (database->append("key", last_key, "")) {
      EXPECT_TRUE(database->check());
      EXPECT_EQ(database->tree().last_key("key").value_or(""), last_key);
    }
    return true;
  };
  const std::string good = any_database();
  ASSERT_TRUE(passes(good));
  vary_bytes({good}, [&](const std::string& bytes) { passes(bytes); }, /*cost=*/40);
}

TEST(Fuzz, StandbyAccounts) {
  datadir::AccountFinder finder;
  ASSERT_TRUE(finder.add(any_database()));
  datadir::Accounts good = finder.finish().value();
  good.buckets["authUsers"]["root"] = "\x0a\x04root";
  vary_bytes({good.encode()}, [](const std::string& bytes) {
    if (const auto accounts = datadir::Accounts::decode(bytes)) {
      EXPECT_EQ(datadir::Accounts::decode(accounts->encode()).value().state(), accounts->state());
    }
  });
}

TEST(Fuzz, ObjectNames) {
  const Time time{1'772'197'509s};
  const backup::LogNames names("db");
  const std::string timeline = backup::next_timeline({}, 7, time);
  const std::string folder = names.folder(timeline, 6);
  const std::string snapshot = backup::entry_key("db", 5, time);
  const std::string listing =
      join({snapshot, names.key_of({timeline, 6, 5, time, snapshot}), names.replayed_key(9, time),
            backup::segment_key(folder, {.first = 6, .last = 9, .time = time, .complete_to = time})},
           "\n");
  vary_bytes({listing}, [&](const std::string& text) {
    std::vector<store::Object> objects;
    for (const std::string& key : split(text, '\n')) objects.push_back({key, 1});
    for (const backup::Span& span : backup::spans_of(folder, objects)) EXPECT_LE(span.first - 1, span.last) << text;
    for (const store::Object& object : objects) std::ignore = names.replayed_at(object.key);
    const auto timelines = names.timelines(objects, backup::entries_of("db", objects));
    if (!timelines) return;
    for (const backup::Timeline& known : *timelines) EXPECT_FALSE(known.bases.empty()) << text;
    backup::next_timeline(*timelines, 7, time);
  });
}

}  // namespace
}  // namespace etcdop::fuzz
