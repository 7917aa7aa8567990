#include "store/store.h"

#include <gmock/gmock.h>

#include <fstream>

#include "e2e/harness/backup_stores.h"
#include "e2e/harness/wait.h"
#include "pki/encoding.h"
#include "unit/store/stand_ins.h"

namespace etcdop::store {
namespace {

using e2e::must;
using e2e::StoreServer;
using testing::HasSubstr;

const bool isolated = (e2e::isolate_network(), true);

template <typename T>
std::string refusal(const Result<T>& result) {
  return result ? "it succeeded" : result.error().message;
}

Source source_of(const std::string& bytes) {
  return [&bytes](const Sink& sink) -> Result<> {
    for (std::size_t offset = 0; offset < bytes.size(); offset += 100'003)
      RETURN_IF_ERROR(sink(std::string_view(bytes).substr(offset, 100'003)));
    return {};
  };
}

Result<std::string> read(Store& store, const std::string& key) {
  std::string content;
  RETURN_IF_ERROR(store.get(key, [&](std::string_view bytes) {
    content += bytes;
    return Result<>();
  }));
  return content;
}

void check_missing_things(Store& store) {
  const auto early = store.put("key", {}, source_of("x"));
  EXPECT_TRUE(failed_with(early, Code::NotFound));
  EXPECT_THAT(refusal(early), HasSubstr("bucket \"contract\" does not exist"));
  EXPECT_TRUE(failed_with(store.list("key"), Code::NotFound));
  must(store.create_bucket());
  must(store.create_bucket());
  EXPECT_THAT(refusal(read(store, "absent")), HasSubstr("no object \"contract/absent\""));
  EXPECT_TRUE(failed_with(store.labels("absent"), Code::NotFound));
  must(store.remove("absent"));
}

void check_round_trips(Store& store) {
  const Labels labels{{"etcdclusterid", "cafe"}, {"etcdowner", "1-2"}};
  for (const std::size_t size : {0, 1, 8 << 20, (33 << 20) + 5}) {
    const std::string key = "round/100% odd+name_v7_2019-02-27-13:05:09";
    const std::string bytes = pki::random_bytes(size);
    must(store.put(key, labels, source_of(bytes)));
    EXPECT_TRUE(must(read(store, key)) == bytes) << size;
    if (size > 0) {
      EXPECT_EQ(must(store.labels(key)), labels) << size;
    }
    EXPECT_EQ(must(store.list("round/")), std::vector<Object>({{key, std::ssize(bytes)}}));
  }
}

void check_failed_uploads_change_nothing(Store& store) {
  must(store.put("kept", {}, source_of("good")));
  for (const std::size_t size : {10, 9 << 20}) {
    const std::string bytes(size, 'b');
    const Source broken = [&](const Sink& sink) {
      return source_of(bytes)(sink).and_then([] -> Result<> { return fail(Code::Corrupt, "bad hash"); });
    };
    EXPECT_EQ(refusal(store.put("kept", {}, broken)), "bad hash");
    EXPECT_EQ(refusal(store.put("kept-never", {}, broken)), "bad hash");
    EXPECT_EQ(must(read(store, "kept")), "good");
    EXPECT_EQ(must(store.list("kept")), std::vector<Object>({{"kept", 4}}));
  }
  EXPECT_EQ(refusal(store.get("kept", [](std::string_view) -> Result<> { return fail(Code::Internal, "full"); })),
            "full");
}

void check_listing(Store& store, int count) {
  std::vector<Object> expected;
  for (int index = 0; index < count; ++index) {
    expected.push_back({"many/etcd_v" + std::to_string(10000 + index), 0});
    must(store.put(expected.back().key, {}, source_of("")));
  }
  must(store.put("many/etcd-prod_v1", {}, source_of("x")));
  must(store.remove(expected.back().key));
  expected.pop_back();
  EXPECT_TRUE(must(store.list("many/etcd_v")) == expected);
  EXPECT_TRUE(must(store.list("none/")).empty());
}

// `objects` is more than fit on one page of a listing.
void check_contract(const Config& config, int objects) {
  const auto store = must(open(config));
  check_missing_things(*store);
  check_round_trips(*store);
  check_failed_uploads_change_nothing(*store);
  check_listing(*store, objects);
}

void check_refuses(const Config& wrong) {
  const auto store = must(open(wrong));
  EXPECT_THAT(refusal(store->put("key", {}, source_of("x"))), HasSubstr("credentials"));
  EXPECT_THAT(refusal(read(*store, "kept")), HasSubstr("credentials"));
  EXPECT_THAT(refusal(store->labels("kept")), HasSubstr("credentials"));
  EXPECT_THAT(refusal(store->list("kept")), HasSubstr("credentials"));
}

// Long enough that some of it is fetched ahead of the reader, and some only after the object has changed.
void check_never_mixes_versions(const Config& config) {
  const auto store = must(open(config));
  const std::string first(21 << 20, '1');
  const std::string second(first.size(), '2');
  must(store->put("changing", {}, source_of(first)));
  std::string content;
  const auto done = store->get("changing", [&](std::string_view bytes) {
    const bool is_first = content.empty();
    content += bytes;
    return is_first ? must(open(config))->put("changing", {}, source_of(second)) : Result<>();
  });
  EXPECT_FALSE(content.contains('2'));
  EXPECT_EQ(done.has_value(), content == first) << refusal(done);
}

void check_server(StoreServer::Kind kind) {
  StoreServer server(kind, StoreServer::Transport::Tls);
  check_contract(server.config("contract"), 1003);
  check_never_mixes_versions(server.config("contract"));
  check_refuses(server.config("contract", /*right_key=*/false));
  Config distrustful = server.config("contract");
  distrustful.ca.clear();
  EXPECT_THAT(refusal(must(open(distrustful))->list("kept")), HasSubstr("caConfigMap"));
  server.kill();
  EXPECT_TRUE(failed_with(must(open(server.config("contract")))->list("kept"), Code::Unavailable));
}

TEST(Contract, Minio) { check_server(StoreServer::Kind::Minio); }
TEST(Contract, Azurite) { check_server(StoreServer::Kind::Azurite); }

TEST(Contract, GcsStandIn) {
  const StandIn server(Provider::Gcs);
  check_contract(server.config("contract"), 9);
  check_refuses(server.config("contract", /*right_key=*/false));
}

TEST(Contract, OssStandIn) {
  const StandIn server(Provider::Oss);
  check_contract(server.config("contract"), 9);
  check_refuses(server.config("contract", /*right_key=*/false));
}

TEST(Contract, OssStandInUnderACustomDomain) {
  const StandIn server(Provider::Oss);
  Config config = server.config("named-in-no-request");
  must(must(open(server.config("own")))->create_bucket());
  config.endpoint.insert(config.endpoint.find("localhost"), "own.");
  config.custom_domain = true;
  check_round_trips(*must(open(config)));
  EXPECT_EQ(must(must(open(server.config("own")))->list("round/")).size(), 1);
}

TEST(Contract, MinioEncryptsOnItsSideForAnAssumedRole) {
  const StoreServer server(StoreServer::Kind::Minio, StoreServer::Transport::Tls);
  Config config = server.config("contract");
  config.role = "arn:aws:iam::123456789012:role/backups";
  config.server_side_encryption = "aws:kms";
  config.kms_key = "test-key";
  const auto store = must(open(config));
  must(store->create_bucket());
  check_round_trips(*store);
  for (const std::size_t size : {1, 20 << 20}) {
    const std::string bytes(size, 'b');
    must(store->put("key", {}, source_of(bytes)));
    EXPECT_THAT(e2e::run(server.curl("contract/key") + " --head"), HasSubstr("arn:aws:kms:test-key")) << size;
  }
  config.secret = server.config("contract", /*right_key=*/false).secret;
  EXPECT_THAT(refusal(must(open(config))->list("key")), HasSubstr("assuming role " + config.role));
}

TEST(Contract, AnArchivedObjectStillHasItsLabels) {
  const StandIn server(Provider::Oss);
  const auto store = must(open(server.config("cold")));
  const Labels labels{{"etcdclusterid", "cafe"}};
  must(store->create_bucket());
  must(store->put("archived/key", labels, source_of("x")));
  EXPECT_FALSE(read(*store, "archived/key"));
  EXPECT_EQ(must(store->labels("archived/key")), labels);
}

TEST(Contract, Folder) {
  const e2e::TemporaryFolder folder;
  const Config config{.provider = Provider::Folder, .bucket = "contract", .endpoint = folder.path()};
  check_contract(config, 9);
  for (const char* key : {"../other/key", "a/../../key", "/etc/passwd", ".kept.labels"}) {
    EXPECT_TRUE(failed_with(must(open(config))->put(key, {}, source_of("x")), Code::Invalid)) << key;
    EXPECT_TRUE(failed_with(read(*must(open(config)), key), Code::Invalid)) << key;
  }
}

TEST(Path, SplitsAtTheFirstSlashAndCannotClimb) {
  EXPECT_EQ(must(parse_path("s3://bucket/a/b..c")).key, "a/b..c");
  EXPECT_EQ(must(parse_path("gs://bucket/a/")).bucket, "bucket");
  for (const char* path : {"bucket", "bucket/", "/key", "../key", "b/../c/key", "b/a/..", "b/./k", "b//k", "b/a\\..\\k",
                           "b?x=/k", "b%2F..%2Fc/k", "arn:aws:s3:::b/k", "b/k\n"}) {
    EXPECT_FALSE(parse_path(path)) << path;
  }
}

TEST(Credentials, AreReadFromTheDefaultProfileOnly) {
  const Credentials found = must(read_credentials(
      {.secret = {
           {"credentials",
            "[other]\naws_access_key_id=no\n[default]\r\nAWS_ACCESS_KEY_ID = id\r\naws_secret_access_key=a=b\r\n"},
           {"config", "[default]\nregion = eu-west-1\n[profile other]\nregion = no"}}}));
  EXPECT_EQ(std::vector({found.id, found.secret, found.region}), std::vector<std::string>({"id", "a=b", "eu-west-1"}));
}

TEST(Credentials, AreReadWithoutCommentsAndQuotes) {
  const auto read = [](const std::string& id) {
    return read_credentials(
        {.secret = {{"credentials",
                     "\xEF\xBB\xBF[default]\naws_secret_access_key = 'a#b' ; old\naws_access_key_id = " + id}}});
  };
  const Credentials found = must(read("\"id\"  # checked"));
  EXPECT_EQ(std::vector({found.id, found.secret}), std::vector<std::string>({"id", "a#b"}));
  EXPECT_THAT(refusal(read("\xC2\xA0id")), HasSubstr("not ASCII"));
}

TEST(Credentials, AreReadAsTheAwsCliReadsThem) {
  for (const char* file : {"[default]\naws_access_key_id: id\naws_secret_access_key : a=b/c+\n",
                           "[default]\raws_access_key_id=id\raws_secret_access_key=a=b/c+\r"}) {
    const Credentials found = must(read_credentials({.secret = {{"credentials", file}}}));
    EXPECT_EQ(found.id + " " + found.secret, "id a=b/c+") << file;
  }
  EXPECT_THAT(refusal(read_credentials({.secret = {{"credentials", ""}}})), HasSubstr("`credentials` is empty"));
}

TEST(Credentials, AWebIdentityIsExchangedThroughTheProxy) {
  const StandIn server(Provider::Oss);
  const Proxy proxy;
  const e2e::TemporaryFolder folder;
  std::ofstream(folder / "token") << "token";
  const std::map<std::string, std::string> variables{{"HTTPS_PROXY", proxy.url()},
                                                     {"AWS_ENDPOINT_URL_STS", "https://sts.test"},
                                                     {"AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/operator"},
                                                     {"AWS_WEB_IDENTITY_TOKEN_FILE", folder / "token"}};
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const Config config{.bucket = "b", .endpoint = server.config("b").endpoint, .allow_ambient = true};
  EXPECT_THAT(refusal(must(open(config))->list("key")), HasSubstr("assuming role arn:aws:iam::123456789012"));
  EXPECT_EQ(proxy.last_request(), "CONNECT sts.test:443");
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST(Credentials, TheOperatorsOwnNeedLeave) {
  for (const Provider provider : {Provider::S3, Provider::Azure, Provider::Gcs}) {
    Config config{.provider = provider,
                  .secret = {{"storage-account", "account"}, {"config", "[default]\nrole_arn=x"}}};
    EXPECT_THAT(refusal(read_credentials(config)), HasSubstr("--allow-ambient-credentials"));
    config.allow_ambient = true;
    EXPECT_TRUE(must(read_credentials(config)).ambient);
  }
  EXPECT_FALSE(read_credentials({.secret = {{"credentials", "[typo]\naws_access_key_id=x"}}, .allow_ambient = true}));
  EXPECT_FALSE(
      read_credentials({.provider = Provider::Azure, .secret = {{"storage-account", "host/"}}, .allow_ambient = true}));
  EXPECT_THAT(refusal(open({.provider = Provider::Gcs,
                            .bucket = "b",
                            .secret = {{"credentials.json", R"({"type":"external_account"})"}}})),
              HasSubstr("service account"));
}

}  // namespace
}  // namespace etcdop::store
