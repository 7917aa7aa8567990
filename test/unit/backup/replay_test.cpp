// Replay gives exactly what the source had, or fails. All against real etcd.

#include <format>
#include <random>

#include "backup/segment.h"
#include "backup/worker/scratch_etcd.h"
#include "e2e/harness/workload.h"
#include "unit/backup/continuous.h"

namespace etcdop::backup {
namespace {

using e2e::items_of;
using e2e::must;
using etcd::Operation;
using testing::HasSubstr;

// Whatever a client can ask for, on few enough keys that the operations of one transaction often meet.
class RandomClient {
 public:
  RandomClient(etcd::Client client, std::uint64_t seed) : client_(std::move(client)), dice_(seed) {
    for (const char* key : {"a", "a/1", "a/2", "m", "z/1", "z/2"}) keys_.emplace_back(key);
    keys_.insert(keys_.end(), {std::string(1, '\0'), std::string("m\0\xff", 3), "\xff\xff", std::string(100'000, 'k')});
    for (int count = 0; count < 4; ++count) keys_.push_back(bytes(1 + below(12)));
  }

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(dice_() % limit); }

  void step() {
    const std::int64_t kind = below(100);
    if (kind < 6) {
      // From a small set, so that an ID is used again.
      const auto lease = client_.grant_lease(std::chrono::hours(1 + below(48)), 1 + below(6));
      if (!failed_with(lease, Code::AlreadyExists)) must(lease);
    } else if (kind < 9) {
      if (const auto revoked = client_.revoke_lease(1 + below(6)); !failed_with(revoked, Code::NotFound)) must(revoked);
    } else {
      // etcd refuses some ways of naming a key twice, and a lease that is not there.
      const auto done = client_.commit(kind < 40 ? std::vector{put()} : operations(0));
      if (!failed_with(done, Code::Invalid) && !failed_with(done, Code::NotFound)) must(done);
    }
  }

 private:
  std::string bytes(std::int64_t size) {
    std::string text(size, '\0');
    for (char& byte : text) byte = static_cast<char>(dice_());
    return text;
  }
  // Often the same as the last.
  const std::string& key() {
    if (below(3) != 0) last_key_ = below(std::ssize(keys_));
    return keys_[last_key_];
  }
  Operation put() {
    const std::string& name = key();
    const std::string value = bytes(below(20) == 0 ? 50'000 : below(30));
    return Operation::put(name, value, below(4) == 0 ? 1 + below(6) : 0);
  }

  std::vector<Operation> operations(int depth) {
    std::vector<Operation> all;
    for (std::int64_t count = 1 + below(depth == 0 ? 4 : 2); count > 0; --count) {
      const std::int64_t kind = below(depth < 2 ? 40 : 20);
      const std::string& from = key();
      all.push_back(kind < 12   ? Operation::put(from, bytes(below(30)), below(8) == 0 ? 1 + below(6) : 0)
                    : kind < 18 ? Operation::erase({from})
                    : kind < 19 ? Operation::erase({from, key()})
                    : kind < 20 ? Operation::erase({from, etcd::KeyRange::all().end})
                                : Operation::transaction(operations(depth + 1)));
    }
    return all;
  }

  etcd::Client client_;
  std::mt19937_64 dice_;
  std::vector<std::string> keys_;
  std::size_t last_key_ = 0;
};

class Replay : public Continuous {
 protected:
  // The segments' lifetimes, or their changes, as another hand might have left them.
  void rewrite_segments(const std::function<void(Segment&)>& change) const {
    for (const std::string& name : segments()) {
      Segment segment = must(decode_segment(must(read_file(folder / "b/" + name))));
      change(segment);
      must(replace_file(folder / "b/" + name, encode(segment)));
    }
  }
};

class ReplayOfEachVersion : public Replay, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Etcd, ReplayOfEachVersion, testing::ValuesIn(etcd::supported_versions()));

TEST_P(ReplayOfEachVersion, EqualsTheSourceAtRandomRevisions) {
  const Etcd etcd(GetParam());
  RandomClient client(etcd.client, e2e::chosen_seed());
  for (int step = 0; step < 50; ++step) client.step();
  const Follower follower(task_for(etcd));
  follower.catch_up();

  // What the source held is read before it is compacted away.
  std::map<std::int64_t, std::vector<etcd::KeyValue>> expected;
  for (int round = 0; round < 3; ++round) {
    const std::int64_t from = must(etcd.client.status()).revision;
    for (int step = 0; step < 400; ++step) client.step();
    // etcd loses a key if it is compacted at the very revision that deletes it and puts it again, so that is left to
    // two plain revisions.
    must(etcd.client.put("m", "x"));
    must(etcd.client.erase({"m"}));
    const std::int64_t to = must(etcd.client.status()).revision;
    for (int look = 0; look < 40; ++look) {
      const std::int64_t revision = look == 0 ? to : from + client.below(to - from);
      expected[revision] = items_of(etcd.client, revision);
    }
    follower.wait_for(to);
    must(etcd.client.compact(to - client.below(2)));
  }

  const std::int64_t middle = std::next(expected.begin(), client.below(std::ssize(expected)))->first;
  for (const std::int64_t point : {middle, expected.rbegin()->first}) {
    const Restored restored(exported("--to-revision " + std::to_string(point)), GetParam());
    EXPECT_EQ(must(restored.client.status()).revision, point);
    for (const auto& [revision, items] : expected) {
      if (revision > point) break;
      ASSERT_TRUE(items_of(restored.client, revision) == items) << "revision " << revision << " of " << point;
    }
  }
}

TEST_F(Replay, KeepsADeleteAfterAPutToItsOwnKey) {
  const Etcd etcd;
  const Follower follower(task_for(etcd));
  follower.catch_up();
  for (const char* key : {"a/1", "z/1", "z/2"}) must(etcd.client.put(key, "x"));
  must(etcd.client.commit(
      {Operation::transaction({Operation::put("m", "x")}), Operation::transaction({Operation::erase({"m"})})}));
  const std::int64_t narrow = must(etcd.client.status()).revision;
  // The other way round, the delete does run to the end.
  follower.wait_for(
      must(etcd.client.commit({Operation::erase({"z/1", etcd::KeyRange::all().end}), Operation::put("z/1", "anew")})));
  const Restored restored(exported());
  EXPECT_EQ(items_of(restored.client, narrow).size(), 3);
  EXPECT_TRUE(items_of(restored.client) == items_of(etcd.client));
}

TEST_F(Replay, FailsAtARevisionThatDiffersFromTheLog) {
  const Etcd etcd;
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  follower->wait_for(etcd.fill(5, 10));
  follower.reset();
  const auto is_refused_with = [&](const std::function<void(etcd::Change&)>& alter, const std::string& how) {
    std::vector<etcd::Change> before;
    const auto at_four = [&](const auto& change) {
      rewrite_segments([&](Segment& segment) {
        for (Revision& revision : segment.revisions)
          if (revision.number == 4) change(revision.changes);
      });
    };
    at_four([&](auto& changes) { before = changes, alter(changes[0]); });
    const auto found = inspect_at({});
    EXPECT_TRUE(failed_with(found, Code::Corrupt));
    EXPECT_THAT(refusal(found), testing::AllOf(HasSubstr("replaying revision 4 "), HasSubstr(how)));
    EXPECT_THAT(files("etcd_log/replayed/*"), testing::IsEmpty());
    at_four([&](auto& changes) { changes = before; });
  };
  is_refused_with([](etcd::Change& change) { change.item.version = 7; }, "version 7");
  is_refused_with([](etcd::Change& change) { change.item.create_revision = 2; }, "create revision 2");
  is_refused_with([](etcd::Change& change) { change.is_delete = true; }, "it leads to revision 3");
  EXPECT_EQ(must(inspect_at({})).revision, 6);
}

// A long run of small revisions goes to etcd as one proposal.
TEST_F(Replay, NamesTheRevisionThatDiffersWithinABatch) {
  for (const std::string version : {"3.5.37", "3.6.18", "3.7.5"}) {
    location = place(version, true);
    const Etcd etcd(version);
    const etcd::Client root = etcd.turn_auth_on();
    const Task task{location, Backup{{root.target()}}};
    Follower(task).catch_up();
    std::int64_t last = 0;
    for (int index = 0; index < 100; ++index) last = must(root.put(std::to_string(index % 7), "value"));
    Follower(task).wait_for(last);  // in one segment
    EXPECT_EQ(must(inspect_at({})).revision, last) << version;

    const std::string file = folder / "b/" + files(version + "_log/0*").back();
    Segment segment = must(decode_segment(must(read_file(file))));
    ASSERT_EQ(segment.revisions.size(), 100);
    segment.revisions[48].changes[0] = {.is_delete = true, .item = {.key = "absent", .mod_revision = 50}};
    must(replace_file(file, encode(segment)));
    EXPECT_THAT(refusal(inspect_at({})), HasSubstr("replaying revision 50 does not give")) << version;
  }
}

// One key for each lease, whose IDs count up from `first`. Returns the last revision.
std::int64_t lease_keys(const etcd::Client& client, int first, int count, std::chrono::seconds lifetime) {
  constexpr int kThreads = 20;
  std::vector<std::future<void>> threads;
  while (threads.size() < kThreads) {
    threads.push_back(std::async(std::launch::async, [&, share = static_cast<int>(threads.size())] {
      for (int id = first + share; id < first + count; id += kThreads)
        must(client.put("leased/" + std::to_string(id), "x", must(client.grant_lease(lifetime, id))));
    }));
  }
  for (auto& thread : threads) thread.get();
  return must(client.status()).revision;
}

TEST_F(Replay, GivesThousandsOfLeasesTheirTrueLifetimes) {
  constexpr int kLeases = 3500;  // more than this would call for a new snapshot, which holds them itself
  const Etcd etcd;
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  follower.reset();
  const std::int64_t last = lease_keys(etcd.client, 1, kLeases, 5h);
  follower.emplace(task_for(etcd));
  follower->wait_for(last);
  follower.reset();
  ASSERT_EQ(files("etcd_v*").size(), 1);

  const Restored restored(exported());
  for (int id = 1; id <= kLeases; ++id) ASSERT_EQ(must(restored.client.lease_lifetime(id)), 5h) << id;
  // etcd can change the tree that we wrote.
  for (int id = 1; id <= kLeases; id += 50) must(restored.client.revoke_lease(id));
  must(restored.client.defragment());
  EXPECT_EQ(items_of(restored.client).size(), kLeases - (kLeases / 50));
}

TEST_F(Replay, ErrsLongForALeaseThatCouldNotBeAskedAbout) {
  const Etcd etcd;
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  follower.reset();
  const std::int64_t point = lease_keys(etcd.client, 1, 3, 1h);
  must(etcd.client.revoke_lease(2));
  follower.emplace(task_for(etcd));
  follower->wait_for(point + 1);
  follower.reset();
  rewrite_segments([](Segment& segment) { segment.lifetimes.erase(3); });

  const Restored restored(exported("--to-revision " + std::to_string(point)));
  EXPECT_EQ(must(restored.client.lease_lifetime(1)), 1h);
  EXPECT_EQ(must(restored.client.lease_lifetime(2)), 60s);
  EXPECT_EQ(must(restored.client.lease_lifetime(3)), 24h);
}

TEST_F(Replay, AScratchEtcdLetsNoLeaseExpireAndNoStrangerIn) {
  const Etcd etcd;
  must(etcd.client.put("leased", "x", must(etcd.client.grant_lease(1h, 1))));
  const Task task = backup_of(etcd, place("plain"));
  must(run(task));
  ScratchEtcd scratch;
  must(scratch.save(stream_of(must(read_file(folder / "b/plain")))));
  const etcd::Client client = must(scratch.start(api::default_version().minor));
  EXPECT_EQ(scratch.leases(), (Lifetimes{{1, 1h}}));
  EXPECT_GE(must(client.lease_lifetime(1)), 24h * 365);

  const std::string pid = e2e::run(std::format("pgrep -P {} -f 'etcd-3.* --data-dir'", getpid()));
  const auto ports = split(e2e::run("ss -Hltnp | grep 'pid=" + pid + ",' | awk '{ print $4 }' | cut -d: -f2"), '\n');
  EXPECT_EQ(ports.size(), 3);
  for (const std::string& port : ports) {
    etcd::Target stranger{"127.0.0.1", std::stoi(port)};
    EXPECT_FALSE(etcd::Pool().client(stranger).range({"leased"})) << port;
    stranger.tls = etcd::Tls{.ca = client.target().tls->ca};
    EXPECT_FALSE(etcd::Pool().client(stranger).range({"leased"})) << port;
  }
}

}  // namespace
}  // namespace etcdop::backup
