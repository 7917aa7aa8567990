// What a tenant's store can and cannot make a worker do.

#include "base/file.h"
#include "base/text.h"
#include "unit/backup/fixture.h"

namespace etcdop::backup {
namespace {

using e2e::must;
using testing::HasSubstr;
using Tenancy = Worker;

TEST_F(Tenancy, ABucketOpensOnlyToTheNamespaceThatMarkedIt) {
  const Etcd etcd;
  Location location = place("db");
  must(run(backup_of(etcd, location)));
  // The mark's one format.
  must(replace_file(folder / "b/_owner.json", R"({"namespace":"shop","namespaceUID":"first","version":1})"));
  location.tenant = {"shop", "first"};
  EXPECT_TRUE(inspect(location));
  location.tenant.uid = "second";
  EXPECT_THAT(refusal(inspect(location)), HasSubstr("an earlier one of this name"));
  EXPECT_THAT(refusal(run(backup_of(etcd, location))), HasSubstr("an earlier one of this name"));
  location.tenant.was_given_bucket = true;
  EXPECT_TRUE(inspect(location));
}

TEST_F(Tenancy, AllStoresOfOneTenantShareOneTurn) {
  Workers pool(1, /*slow_after=*/0s);
  const auto place_of = [&](const std::string& tenant, const std::string& bucket) {
    Location location = place("db");
    location.store.bucket = bucket;
    location.tenant.name = tenant;
    return location;
  };
  const auto attempt = [&](const Location& location) {
    std::stop_source stop;
    const auto leave_queue = [&](const Progress&) { stop.request_stop(); };
    return refusal(pool.run(location, [] { return fail(Code::Invalid, "its turn"); }, leave_queue, stop.get_token()));
  };
  const auto meanwhile = [&]() -> Result<Task> {
    EXPECT_EQ(attempt(place_of("shop", "second")), "cancelled");
    EXPECT_EQ(attempt(place_of("other", "third")), "its turn");
    return fail(Code::Invalid, "done");
  };
  EXPECT_EQ(refusal(pool.run(place_of("shop", "first"), meanwhile, [](const Progress&) {}, {})), "done");
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(Tenancy, AWorkerHasOnlySoMuchMemory) {
  const etcd::Port silent;
  silent.listen();
  Location location = place("db");
  location.tenant.name = "shop";
  std::stop_source stop;
  std::string limits;
  const auto look = [&](const Progress&) {
    const std::string worker(trim(must(read_file("/proc/thread-self/children"))));
    limits = must(read_file("/proc/" + worker + "/limits"));
    stop.request_stop();
  };
  EXPECT_EQ(refusal(workers.run({location, Backup{{{"127.0.0.1", silent.number()}}}}, look, stop.get_token())),
            "cancelled");
  EXPECT_THAT(limits, testing::ContainsRegex("Max data size +1073741824 "));
}
#endif

TEST_F(Tenancy, ASmallObjectDoesNotExpandWithoutEnd) {
  const Etcd etcd;
  must(run(backup_of(etcd, place("db"))));
  // A frame of zstd, in which a raw block has the head of the snapshot, and each further block repeats one byte.
  const auto block = [](std::uint32_t size, std::uint32_t type) {
    const std::uint32_t header = (size << 3U) | (type << 1U);
    return std::string{static_cast<char>(header), static_cast<char>(header >> 8U), static_cast<char>(header >> 16U)};
  };
  std::string bomb =
      std::string("\x28\xb5\x2f\xfd\x00\x58", 6) + block(16384, 0) + must(read_file(folder / "b/db")).substr(0, 16384);
  for (int count = 0; count < 100'000; ++count) bomb += block(128 << 10, 1) + '\0';
  must(replace_file(folder / "b/bomb", bomb));
  EXPECT_THAT(refusal(inspect(place("bomb"))), HasSubstr("goes on far beyond"));
}

}  // namespace
}  // namespace etcdop::backup
