// What a tenant's store can and cannot make a worker do.

#include "base/file.h"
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
