// Change logs that share a process.

#include <csignal>
#include <format>
#include <list>

#include "e2e/harness/workload.h"
#include "unit/backup/continuous.h"

namespace etcdop::backup {
namespace {

class Sharing : public Continuous {
 protected:
  // The log has the tenant's name, and then `ending`.
  Follower& follow(const std::string& tenant, const std::string& ending = "-log") {
    Location own = place(tenant + ending, true);
    own.tenant.name = tenant;
    return followers.emplace_back(backup_of(etcd, own), api::Schedule{}, &shared);
  }
  void write_and_wait() const {
    const std::int64_t revision = etcd.fill(3, 10);
    for (const Follower& follower : followers) follower.wait_for(revision);
  }
  static std::vector<std::string> shared_processes() {
    const std::string found = e2e::attempt(std::format("pgrep --parent {} --full 'worker share$'", getpid())).out;
    return found.empty() ? std::vector<std::string>() : split(trim(found), '\n');
  }
  void expect_restorable(const std::string& name) const {
    EXPECT_EQ(e2e::items_of(Restored(exported("", name)).client), e2e::items_of(etcd.client)) << name;
  }

  const Etcd etcd;
  SharedWorkers shared;
  std::list<Follower> followers;
};

TEST_F(Sharing, TenantsShareAProcessThatEndsWithTheLastOfThem) {
  for (const char* tenant : {"shop", "blog", "wiki"}) follow(tenant);
  write_and_wait();
  const std::vector<std::string> process = shared_processes();
  EXPECT_THAT(process, testing::SizeIs(1));
  follow("");
  write_and_wait();
  EXPECT_THAT(shared_processes(), testing::SizeIs(2)) << "the operator's own namespace has its own";

  followers.pop_back();
  followers.pop_front();
  write_and_wait();
  EXPECT_EQ(shared_processes(), process);
  followers.clear();
  EXPECT_THAT(shared_processes(), testing::IsEmpty());
  expect_restorable("blog-log");
  expect_restorable("wiki-log");
}

TEST_F(Sharing, TenantsGoOnApartWithNoGapAfterTheirProcessHasDied) {
  const std::vector<std::string> tenants{"a", "b", "c", "d", "e", "f", "g", "h"};
  for (const std::string& tenant : tenants) follow(tenant);
  write_and_wait();
  const std::string timeline = followers.front().state().timeline;
  kill(std::stoi(shared_processes().at(0)), SIGKILL);
  for (const Follower& follower : followers) EXPECT_THAT(follower.end(), testing::HasSubstr("ended with code 137"));
  followers.clear();

  etcd.fill(5, 10);
  for (const std::string& tenant : tenants) follow(tenant);
  write_and_wait();
  EXPECT_THAT(shared_processes(), testing::SizeIs(2));
  EXPECT_EQ(followers.front().state().timeline, timeline);
  expect_restorable("a-log");
}

TEST_F(Sharing, OneThatFailsEndsNoOther) {
  follow("shop");
  write_and_wait();
  const std::vector<std::string> process = shared_processes();
  EXPECT_THAT(follow("blog", "/../log").end(), testing::HasSubstr(".."));
  followers.pop_back();
  write_and_wait();
  EXPECT_EQ(shared_processes(), process);
}

}  // namespace
}  // namespace etcdop::backup
