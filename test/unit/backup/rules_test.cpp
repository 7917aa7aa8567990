// Specs, schedules, names and retention: all that is decided without I/O.

#include <gmock/gmock.h>

#include <set>

#include "api/restore.h"
#include "backup/platform.h"
#include "backup/series.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::backup {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Time on(const std::string& text) { return *parse_time(text + "Z"); }

template <typename Spec>
std::string errors_in(Spec (*read)(const Json&, api::Findings&), const std::string& json) {
  api::Findings findings;
  read(Json::parse(json), findings);
  return join(findings.errors, "; ");
}

TEST(BackupSpec, ReadsLegacyManifestsInAnyLetterCase) {
  api::Findings findings;
  const api::BackupSpec spec = api::read_backup_spec(
      Json::parse(R"({"etcdEndpoints": ["https://c-client:2379"], "clientTLSSecret": "tls", "storageType": "S3",
        "backupPolicy": {"TimeoutInSecond": -1, "backupIntervalInSecond": 125, "maxBackups": 4, "maxBackup": 1},
        "s3": {"path": "b/k", "awsSecret": "aws", "endpoint": "", "ForcePathStyle": true}})"),
      findings);
  EXPECT_THAT(findings.errors, IsEmpty());
  EXPECT_THAT(findings.ignored, ElementsAre("spec.backupPolicy.maxBackup: unknown field"));
  EXPECT_EQ(spec.schedule.interval, 125s);
  EXPECT_EQ(spec.timeout, 0s);
  EXPECT_EQ(spec.retention.max_count, 4);
  EXPECT_TRUE(spec.storage.force_path_style);
  EXPECT_FALSE(spec.create_bucket);
}

TEST(BackupSpec, NamesTheFieldAtFault) {
  for (const auto& [fields, error] : std::map<std::string, std::string>{
           {R"("storageType": "Tape")", "spec.storageType: must be S3 or"},
           {R"("storageType": "GCS")", "spec.gcs.path: is required"},
           {R"("s3": {"path": "b/k"})", "spec.storageType: must be S3 to use spec.s3"},
           {R"("storageType": "S3", "s3": {"path": "b/k", "awsSecret": "../x"})", "spec.s3.awsSecret"},
           {R"("storageType": "S3", "s3": {"path": "b/k", "endpoint": "file:///x"})", "spec.s3.endpoint"},
           {R"("etcdEndpoints": ["c:2379"])", "either this or etcdEndpoints"},
           {R"("etcdEndpoints": ["unix:///x"])", "spec.etcdEndpoints"},
           {R"("encryptionSecret": "other/key")", "spec.encryptionSecret"},
           {R"("backupPolicy": {"backupIntervalInSecond": -5})", "backupIntervalInSecond"},
           {R"("backupPolicy": {"maxBackups": -1})", "maxBackups"},
           {R"("backupPolicy": {"continuous": "yes"})", "spec.backupPolicy.continuous"},
           {R"("backupPolicy": {"schedule": "0 25 * * *"})", "\"25\" is not valid for the hour"},
           {R"("backupPolicy": {"schedule": "0 0 30 2 *"})", "never comes"},
           {R"("backupPolicy": {"schedule": "@daily", "backupIntervalInSecond": 5})", "either this or"}}) {
    EXPECT_THAT(errors_in(api::read_backup_spec, R"({"etcdCluster": {"name": "c"}, )" + fields + "}"),
                HasSubstr(error));
  }
}

TEST(RestoreSpec, NamesTheFieldAtFault) {
  for (const auto& [json, error] : std::map<std::string, std::string>{
           {R"({"backup": {"name": "b"}})", "spec.etcdCluster.name: is required"},
           {R"({"etcdCluster": {"name": "c"}})", "give either this, or backupStorageType"},
           {R"({"etcdCluster": {"name": "c", "size": 0}, "backup": {"name": "b"}})", "spec.etcdCluster.size"},
           {R"({"etcdCluster": {"name": "c"}, "backup": {"name": "../other/b"}})", "spec.backup.name"},
           {R"({"etcdCluster": {"name": "c"}, "backup": {"name": "b", "snapshot": "../x"}})", "spec.backup.snapshot"},
           {R"({"etcdCluster": {"name": "c"}, "backup": {"name": "b"}, "toRevision": 0})", "spec.toRevision"},
           {R"({"etcdCluster": {"name": "c"}, "backup": {"name": "b"}, "toTime": ""})", "spec.toTime: must be a time"},
           {R"({"etcdCluster": {"name": "c"}, "backup": {"name": "b"}, "toTime": "2026-02-27T13:05:09"})", "its zone"},
           {R"({"backup": {"name": "b"}, "toRevision": 4, "toTime": "2026-02-27T13:05:09Z"})", "this or toRevision"},
           {R"({"backup": {"name": "b", "snapshot": "s"}, "toRevision": 4})", "is a single state"}}) {
    EXPECT_THAT(errors_in(api::read_restore_spec, json), HasSubstr(error));
  }
}

TEST(RestoreSpec, KeepsItsIdWhenOnlyTheWayToTheBackupChanges) {
  const auto id = [](const std::string& name, const std::string& json) {
    api::Findings findings;
    const api::RestoreSpec spec = api::read_restore_spec(Json::parse(json), findings);
    EXPECT_THAT(findings.errors, IsEmpty());
    return api::restore_id(name, spec);
  };
  const std::string first = R"({"etcdCluster": {"name": "c"}, "backupStorageType": "S3", "s3": {"path": "b/k"}})";
  EXPECT_EQ(id("r", first), "ccd3094b49a980ad");
  EXPECT_EQ(id("r", first), id("r", R"({"etcdCluster": {"name": "c", "size": 5}, "storageType": "S3",
                                        "s3": {"path": "s3://b/k", "awsSecret": "new"}, "ttlSecondsAfterFinished": 1})"));
  EXPECT_NE(id("r", first), id("again", first));
  EXPECT_NE(id("r", first), id("r", R"({"etcdCluster": {"name": "c"}, "storageType": "S3", "s3": {"path": "b/l"}})"));
}

TEST(Schedule, FollowsCron) {
  for (const auto& [cron, next] : std::map<std::string, std::string>{{"* * * * *", "2027-01-15T10:21:00"},
                                                                     {"*/20 * * * *", "2027-01-15T10:40:00"},
                                                                     {"5/30 9-17 * * *", "2027-01-15T10:35:00"},
                                                                     {"@daily", "2027-01-16T00:00:00"},
                                                                     {"0 3 * * 7", "2027-01-17T03:00:00"},
                                                                     {"0 3 * feb MON-wed", "2027-02-01T03:00:00"},
                                                                     {"0 0 1,20 * mon", "2027-01-18T00:00:00"},
                                                                     {"0 0 29 2 *", "2028-02-29T00:00:00"}}) {
    EXPECT_EQ(format_time(api::Cron::parse(cron)->next_after(on("2027-01-15T10:20:00"))), next + "Z") << cron;
  }
  for (const char* cron : {"", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "1, * * * *", "a * * * *"})
    EXPECT_FALSE(api::Cron::parse(cron)) << cron;
}

TEST(Schedule, FollowsFromWhatIsStored) {
  const Time now = on("2027-01-15T10:20:00");
  EXPECT_EQ(api::Schedule{1h}.next_run(std::nullopt, now), now);
  EXPECT_EQ(api::Schedule{1h}.next_run(now - 10min, now), now + 50min);
  EXPECT_LT(api::Schedule{1h}.next_run(now - 5h, now), now);
  EXPECT_EQ(api::Schedule{1h}.next_run(now + 1000h, now), now + 1h);
  EXPECT_LT(api::Schedule{.cron = *api::Cron::parse("0 3 * * *")}.next_run(now - 20h, now), now);
}

TEST(Series, HoldsOnlyItsOwnNamesInOrderOfTime) {
  EXPECT_EQ(entry_key("100%", 42, on("2019-02-27T13:05:09")), "100%_v42_2019-02-27-13:05:09");
  std::vector<std::string> keys;
  for (const Entry& entry : entries_of("etcd", {{"etcd_v100_2019-02-27-13:05:09"},
                                                {"etcd_v3_2020-01-01-00:00:00"},
                                                {"etcd_v99_2019-02-27-12:00:00"},
                                                {"etcd"},
                                                {"etcd-prod_v1_2019-02-27-13:05:09"},
                                                {"etcd_v1_v1_2019-02-27-13:05:09"},
                                                {"etcd_vault_v1_2019-02-27-13:05:09"},
                                                {"etcd_v1_2019-02-30-13:05:09"},
                                                {"etcd_v1_2019-02-27-13:05:09.copy"}})) {
    keys.push_back(entry.key);
  }
  EXPECT_THAT(keys, ElementsAre("etcd_v99_2019-02-27-12:00:00", "etcd_v100_2019-02-27-13:05:09",
                                "etcd_v3_2020-01-01-00:00:00"));
}

// A snapshot a day, named by its epoch and its day.
std::string pruned(const std::string& epochs, const api::Retention& retention) {
  constexpr std::uint64_t kSeed = 's';
  const std::map<char, protocol::Lineage> lineages{
      {'a', {'a', "ns/db", "uid", {{'r'}, {kSeed, 2}, {'e', 0}}}},  // the present one
      {'b', {'a', "ns/db", "uid"}},                                 // the same, by another EtcdBackup
      {'r', {'r', "ns/db", "uid"}},                                 // it was replaced by a restore
      {'o', {'o', "", "uid"}},                                      // likewise, under release 0.10
      {'s', {kSeed, "ns/db", "gone"}},                              // it seeded this cluster, at its second day
      {'e', {'e', "ns/db", "uid"}},                                 // it was lost, and the cluster started empty
      {'d', {'d', "drill/db", "other", {{'a', 1}}}},
      {'?', {}}};  // coreos/etcd-operator's
  std::vector<Entry> entries;
  for (const char epoch : epochs) {
    const std::int64_t day = std::ssize(entries);
    entries.push_back(
        {epoch + std::to_string(day), day + 1, Time(24h * day), 0, lineages.at(epoch), epoch == 'b' ? "b" : ""});
  }
  return join(expired(entries, retention, entries[epochs.rfind('a')], {"b"}), " ");
}

TEST(Retention, DeletesOnlyItsOwnPast) {
  EXPECT_EQ(pruned("aaaa", {}), "");
  EXPECT_EQ(pruned("aaaa", {2}), "a0 a1");
  EXPECT_EQ(pruned("aaaa", {0, 36h}), "a0 a1");
  EXPECT_EQ(pruned("aaaa", {3, 1s}), "a0 a1 a2");
  EXPECT_EQ(pruned("oorra", {1}), "o0 o1 r2 r3");
  EXPECT_EQ(pruned("ssaa", {1}), "s0 a2");
  EXPECT_EQ(pruned("ssssa", {1}), "s0 s1");
  EXPECT_EQ(pruned("eeaa", {1}), "a2");
  EXPECT_EQ(pruned("addada", {2}), "a0");
  EXPECT_EQ(pruned("abbaba", {2}), "a0");
  EXPECT_EQ(pruned("??aa", {1}), "a2");
}

TEST(Series, IsInOrderOfRevisionWhateverTheClockSays) {
  const Time now(1000h);
  for (const char* owner : {"uid", ""}) {
    const Entry future{"", 5, now + 24h, 0, {1, "ns/db", owner}};
    EXPECT_TRUE(precedes(future, {"", 6, now, 0, future.lineage}, now)) << owner;
  }
  // Somebody else's etcd may be taken back under the same ID.
  EXPECT_TRUE(precedes({"", 900, now - 1h, 0, {1}}, {"", 6, now, 0, {1}}, now));
}

TEST(Labels, HoldTheLineage) {
  const store::Labels labels{{"etcdclusterid", "a1"}, {"etcdname", "ns/db"},      {"etcdowner", "uid"},
                             {"etcdrevision", "42"},  {"etcdminor", "6"},         {"etcdbackup", "hourly"},
                             {"etcdauth", "on-3"},    {"etcdancestors", "b2,0@7"}};
  const Description description{{0xa1, "ns/db", "uid", {{0xb2}, {0, 7}}}, 42, 6, "hourly", "on-3"};
  EXPECT_EQ(description_in(labels), description);
  EXPECT_EQ(labels_for(description), labels);
}

TEST(PlatformStore, GivesEachNamespaceABucketOfItsOwn) {
  EXPECT_EQ(platform_bucket("etcd-backups", "shop"), "etcd-backups-shop");
  EXPECT_EQ(platform_bucket("p", "a--b"), "p-a-b-90827a2e56361a8fd772");
  const std::string long_name(62, 'n');
  std::vector<std::string> ids{"a-b", "a--b", "A-b", "../a-b", "a.b", long_name + "1", long_name + "2"};
  // A tenant may name a namespace after another's bucket.
  for (std::size_t index = 0, count = ids.size(); index < count; ++index)
    if (index > 0) ids.push_back(platform_bucket("p", ids[index]).substr(2));
  std::set<std::string> buckets;
  for (const std::string& id : ids) {
    const std::string bucket = platform_bucket("p", id);
    EXPECT_THAT(bucket, testing::MatchesRegex("p(-[a-z0-9]+)+"));
    EXPECT_LE(bucket.size(), 63);
    EXPECT_TRUE(buckets.insert(bucket).second) << id;
  }
  EXPECT_FALSE(check_platform_prefix("Upper"));
  EXPECT_FALSE(read_platform_secret({{"storageType", "Folder"}}));
}

}  // namespace
}  // namespace etcdop::backup
