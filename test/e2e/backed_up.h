#pragma once

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"

namespace etcdop::e2e {

// To the key "key". Returns the revision.
inline std::int64_t write_key(const Cluster& cluster, const std::string& value) {
  std::int64_t revision = 0;
  eventually("a write goes through", [&] { return (revision = must(cluster.client().put("key", value))) > 0; });
  return revision;
}

inline std::string id_of(const Cluster& cluster) { return cluster.object()["status.clusterID"]; }

inline void wait_for_other_id(const Cluster& cluster, const std::string& id) {
  eventually("it is in another epoch", [&] { return !id_of(cluster).empty() && id_of(cluster) != id; });
  cluster.wait_until_settled();
}

// Deletes the EtcdCluster and its pods. Its PVCs stay.
inline void destroy(const Cluster& cluster) {
  const Names pods = names_of(cluster.pods());
  cluster.remove();
  cluster.ns().kubectl("delete pod --ignore-not-found --force --grace-period 0 " + join(pods, " "));
}

// A test of the cluster "db", with an operator and a store.
class BackedUpTest : public OperatorTest {
 protected:
  void SetUp() override {
    OperatorTest::SetUp();
    grant_access(ns, minio);
  }

  [[nodiscard]] std::string backup(const std::string& policy, const std::string& path = "vault/db") const {
    return "etcdCluster: {name: db}, createBucket: true, backupPolicy: {" + policy + "}, " + storage(minio, path);
  }
  void wait_until_restorable(const std::string& name, const std::string& status = "True") const {
    eventually(name + " has Restorable " + status,
               [&] { return ns.get(kBackups, name).condition("Restorable")["status"] == status; });
  }

  StoreServer minio = start_store();
  const Cluster db{ns, "db"};
};

}  // namespace etcdop::e2e
