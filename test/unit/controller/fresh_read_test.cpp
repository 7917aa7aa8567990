#include "controller/observe/fresh_read.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::controller {
namespace {

// An API server with one pod and one PDB, on which an eviction may be under way.
class FreshRead : public testing::Test {
 protected:
  [[nodiscard]] plan::Observed read() const {
    const Json cluster{{"metadata", {{"name", "db"}, {"namespace", "ns"}, {"uid", "1"}}}, {"spec", {{"size", 3}}}};
    return read_around(server_.client(), cluster).value().observed;
  }

  [[nodiscard]] auto lists_of_pods() const {
    return std::ranges::count(server_.requests(), "/api/v1/namespaces/ns/pods", &kube::Received::path);
  }

  bool evicting = false;
  bool may_get_pdbs = true;
  bool may_list_pdbs = true;

 private:
  // The eviction ends just before PDBs are listed: the pod now shows as terminating, and the PDB forgets it.
  kube::Reply answer(const kube::Received& request) {
    const auto list_of = [](const Json& item) { return kube::Reply{200, to_text({{"items", Json::array({item})}})}; };
    if (request.path.ends_with("/poddisruptionbudgets")) {
      evicted_ = evicting;
      return may_list_pdbs ? list_of(pdb()) : kube::refusal(403, "Forbidden");
    }
    if (request.path.ends_with("/poddisruptionbudgets/db"))
      return may_get_pdbs ? kube::Reply{200, to_text(pdb())} : kube::refusal(403, "Forbidden");
    if (request.path.ends_with("/pods")) return list_of(pod());
    if (request.path.ends_with("/persistentvolumeclaims")) return list_of({{"metadata", {{"name", "db-a"}}}});
    return kube::refusal(404, "NotFound");
  }

  [[nodiscard]] Json pdb() const {
    Json pdb{{"metadata", {{"name", "db"}}}};
    if (evicting && !evicted_) pdb["status"]["disruptedPods"]["db-a"] = "2026-01-01T00:00:00Z";
    return pdb;
  }

  [[nodiscard]] Json pod() const {
    Json pod{{"metadata", {{"name", "db-a"}}}};
    if (evicted_) pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z";
    return pod;
  }

  bool evicted_ = false;
  const kube::FakeServer server_{[this](const kube::Received& request) { return answer(request); }};
};

TEST_F(FreshRead, ListsPodsOnceWhileThePdbStandsStill) {
  const plan::Observed observed = read();
  EXPECT_EQ(observed.pods.size(), 1);
  EXPECT_EQ(observed.pvcs.size(), 1);
  EXPECT_EQ(observed.pdbs.size(), 1);
  EXPECT_EQ(lists_of_pods(), 1);
}

TEST_F(FreshRead, NoEvictionSlipsBetweenPdbsAndPods) {
  evicting = true;
  EXPECT_TRUE(read().pods.at(0).terminating);
  EXPECT_EQ(lists_of_pods(), 2);
}

TEST_F(FreshRead, ListsPodsAfterAPdbThatItCouldNotGetFirst) {
  may_get_pdbs = false;
  EXPECT_EQ(read().pdbs.size(), 1);
  EXPECT_EQ(lists_of_pods(), 2);
}

TEST_F(FreshRead, DoesWithoutPdbsThatItMayNotRead) {
  may_get_pdbs = may_list_pdbs = false;
  const plan::Observed observed = read();
  EXPECT_FALSE(observed.may_use_pdbs);
  EXPECT_EQ(observed.pods.size(), 1);
}

}  // namespace
}  // namespace etcdop::controller
