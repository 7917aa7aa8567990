#pragma once

#include <gtest/gtest.h>

#include "e2e/harness/cluster.h"
#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"

namespace etcdop::e2e {

inline const Names kNodes = {"node1", "node2", "node3"};

// For `install_operator`: as a user gets it.
inline const std::string kDefaultStorage = "--set defaultStorage=";

// The default version of etcd, or the one that `./dev test matrix` has come to.
std::string tested_version();

// The port and the way by which a client with no certificate can read keys from one of the members. Empty if none.
std::string open_ports(const Cluster& cluster);

// Through the client Service, once that answers. Empty if there is no such key.
std::string value_of(const Cluster& cluster, const std::string& key);

// Runs the command that a message of the operator ends with.
void consent_to(const std::string& question);

// A test with a namespace of its own, which is described in full if the test fails.
class NamespaceTest : public testing::Test {
 protected:
  NamespaceTest();
  void TearDown() override;

  // Applies a cluster with this spec, and waits until it is settled.
  [[nodiscard]] Cluster create(const std::string& name, const std::string& spec, const Access& access = {}) const;

  const Namespace ns;
};

// The same, with the CRDs in place and the operator installed there by its chart.
class OperatorTest : public NamespaceTest {
 protected:
  void SetUp() override;
};

}  // namespace etcdop::e2e
