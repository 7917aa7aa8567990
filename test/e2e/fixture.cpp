#include "e2e/fixture.h"

#include <iostream>

#include "base/text.h"

namespace etcdop::e2e {

NamespaceTest::NamespaceTest() : ns(lower_case(testing::UnitTest::GetInstance()->current_test_suite()->name())) {}

void NamespaceTest::TearDown() {
  if (HasFailure()) std::cerr << ns.describe();
}

Cluster NamespaceTest::create(const std::string& name, const std::string& spec, const Access& access) const {
  Cluster cluster(ns, name, access);
  cluster.apply(spec);
  cluster.wait_until_settled();
  return cluster;
}

void OperatorTest::SetUp() {
  install_definitions();
  ns.install_operator();
}

}  // namespace etcdop::e2e
