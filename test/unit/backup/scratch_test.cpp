// A worker and its scratch pod, for which a thread stands in.

#include <csignal>

#include "backup/scratch_link.h"
#include "backup/worker/scratch_server.h"
#include "unit/backup/fixture.h"

namespace etcdop::backup {
namespace {

using e2e::must;
using testing::HasSubstr;

class ScratchPodTest : public Worker {
 protected:
  ScratchPodTest() { std::signal(SIGPIPE, SIG_IGN); }

  ScratchPod start_pod() {
    server_ = std::jthread(
        [this] { ended = run_scratch_pod(identity_.pair, pki::sha256_hex("token"), false, port_.number()); });
    return {"pod", "127.0.0.1", port_.number(), identity_.fingerprint, "token"};
  }
  void await_end() { server_.join(); }

  Result<Outcome> verify(const Etcd& etcd, ScratchPods pods) {
    Task task = backup_of(etcd, place("snapshot"));
    job_of(task).verify = true;
    return workers.run(task, [](const Progress&) {}, {}, {.scratch = std::move(pods)});
  }

  Result<> ended = fail(Code::Internal, "it has not ended");

 private:
  const Identity identity_ = must(make_identity());
  const etcd::Port port_;
  std::jthread server_;
};

TEST_F(ScratchPodTest, IsAskedForByTheDatabasesSizeAndEndsWithItsWorker) {
  const Etcd etcd;
  etcd.fill(8, 1 << 20);
  std::vector<std::int64_t> asked;
  int removed = 0;
  const auto create = [&](std::int64_t bytes, const std::stop_token&) {
    asked.push_back(bytes);
    return start_pod();
  };
  const Outcome outcome = must(verify(etcd, {create, [&](const ScratchPod&) { ++removed; }}));
  await_end();
  EXPECT_EQ(outcome.verified.value().keys, 8) << outcome.verify_problem;
  EXPECT_EQ(asked, std::vector{outcome.size - 32});
  EXPECT_EQ(removed, 1);
  EXPECT_TRUE(ended);
}

TEST_F(ScratchPodTest, ServesOnlyItsWorkerWhichSendsToNoOtherPod) {
  const ScratchPod pod = start_pod();
  ScratchPod other = pod;
  other.fingerprint = "another";
  EXPECT_THAT(refusal(ScratchLink::to_pod(other, {})), HasSubstr("its certificate is not the one"));
  other = pod;
  other.token = "a guess";
  EXPECT_FALSE(ScratchLink::to_pod(other, {}).and_then([](ScratchLink link) { return link.save(stream_of("x")); }));
  EXPECT_TRUE(must(ScratchLink::to_pod(pod, {})).save(stream_of("x")));
  await_end();
}

TEST_F(ScratchPodTest, ThatCannotStartSaysNothingAboutTheSnapshot) {
  const auto refuse = [](std::int64_t, const std::stop_token&) { return fail(Code::Unavailable, "exceeded quota"); };
  const Outcome outcome = must(verify(Etcd(), {refuse, [](const ScratchPod&) { ADD_FAILURE(); }}));
  EXPECT_EQ(outcome.verify_problem, "exceeded quota");
  EXPECT_TRUE(outcome.verify_unfinished);
  EXPECT_FALSE(outcome.verified);
}

}  // namespace
}  // namespace etcdop::backup
