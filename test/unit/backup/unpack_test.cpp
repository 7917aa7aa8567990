// Unpacking in place, against what etcdutl makes of the whole snapshot.

#include "datadir/unpack.h"

#include <format>

#include "datadir/database.h"
#include "unit/backup/fixture.h"
#include "unit/drain.h"

namespace etcdop::backup {
namespace {

class Unpacking : public Worker, public testing::WithParamInterface<std::string> {
 protected:
  [[nodiscard]] std::string snapshot() const {
    return e2e::must(drain([&](const Sink& sink) { return etcd.client.snapshot(sink, 30s); }));
  }

  static void etcdutl(const std::string& arguments) {
    const int tools = *api::tools_for(api::version_in(GetParam()).minor);
    e2e::run(etcd::program_of(api::release_of(tools)->newest().text(), "etcdutl") + " " + arguments);
  }

  [[nodiscard]] Result<> unpack(const std::string& bytes, const std::string& flags) const {
    std::filesystem::remove_all(ours);
    e2e::must(replace_file(file, bytes));
    return datadir::unpack_in_place(file, ours, [&](const std::filesystem::path& excerpt) {
      EXPECT_LT(std::filesystem::file_size(excerpt), 64 << 10);
      etcdutl(std::format("snapshot restore {} --skip-hash-check --data-dir {} {}", excerpt.native(), ours, flags));
      return Result<>();
    });
  }

  static std::map<std::string, datadir::Bucket> content_of(const std::string& data_directory) {
    const auto database = e2e::must(datadir::Database::open(data_directory));
    auto buckets = std::map<std::string, datadir::Bucket>();
    for (const auto& [name, header] : e2e::must(database.tree().headers()))
      if (datadir::Bucket bucket = e2e::must(database.read(name)); !bucket.empty()) buckets[name] = std::move(bucket);
    return buckets;
  }

  void expect_same_as_etcdutl(const std::string& flags) const {
    const std::string bytes = snapshot();
    std::filesystem::remove_all(theirs);
    e2e::must(replace_file(file, bytes));
    etcdutl(std::format("snapshot restore {} --data-dir {} {}", file, theirs, flags));
    e2e::must(unpack(bytes, flags));
    EXPECT_TRUE(content_of(ours) == content_of(theirs));
    EXPECT_FALSE(std::filesystem::exists(file));
    etcdutl(std::format("snapshot status {}/{}", ours, datadir::kDatabaseFile));  // runs bbolt's own check
  }

  const Etcd etcd{GetParam()};
  const std::string file = folder / "snapshot";
  const std::string ours = folder / "ours";
  const std::string theirs = folder / "theirs";
};
INSTANTIATE_TEST_SUITE_P(Etcd, Unpacking, testing::ValuesIn(etcd::all_versions()));

TEST_P(Unpacking, GivesTheSameDatabaseAsEtcdutlForEveryShapeOfTree) {
  const std::string bump = "--bump-revision 3000000000000 --mark-compacted";
  expect_same_as_etcdutl(bump);  // no keys
  etcd.fill(2, 10);
  expect_same_as_etcdutl(bump);  // they lie inside the root
  etcd.fill(500, 1500);
  expect_same_as_etcdutl(bump);  // two levels of branches
  etcd.fill(3, 100'000);
  expect_same_as_etcdutl(bump);  // the last leaf overflows
  e2e::must(etcd.client.erase(etcd::KeyRange{"1"}));
  expect_same_as_etcdutl(bump);  // the last change is a delete
  expect_same_as_etcdutl("");    // as for a standby
}

// A checksum shows only that the bytes are those that the member had.
TEST_P(Unpacking, RefusesADamagedTree) {
  using datadir::Page;
  etcd.fill(50, 1500);
  const std::string bytes = snapshot();
  e2e::must(replace_file(file, bytes));
  const auto database = e2e::must(datadir::Database::open_file(file));
  const std::string top = e2e::must(database.tree().top_of(e2e::must(database.tree().headers()).at("key")));
  const Page branch{top};
  ASSERT_TRUE(branch.is_branch());
  const std::size_t page_size = datadir::number_at<std::uint32_t>(bytes, datadir::meta::kPageSize);
  const std::size_t leaf = branch.child(1) * page_size;
  const std::size_t start = branch.id() * page_size;
  const auto with = [&](std::size_t offset, const std::string& other) {
    return std::string(bytes).replace(offset, other.size(), other);
  };
  const std::map<std::string, std::string> damaged{
      {"a page of zeros", with(leaf, std::string(page_size, '\0'))},
      {"a page from elsewhere", with(leaf, bytes.substr(branch.child(2) * page_size, page_size))},
      {"a page that is used twice", with(start + Page::kHeaderSize + 8, datadir::bytes_of(branch.child(1)))},
      {"keys out of order", with(leaf + Page{std::string_view(bytes).substr(leaf)}.key_offset(0), "\1")},
      {"a branch that misleads", with(start + (branch.first_key_of_child(1).data() - top.data()), "\1")},
      {"a value beyond its page", with(leaf + Page::kHeaderSize + 12, datadir::bytes_of(std::uint32_t{1} << 20))},
      {"missing pages", bytes.substr(0, bytes.size() / 2)}};
  for (const auto& [what, content] : damaged) EXPECT_TRUE(failed_with(unpack(content, ""), Code::Corrupt)) << what;
  EXPECT_TRUE(unpack(bytes, ""));
}

}  // namespace
}  // namespace etcdop::backup
