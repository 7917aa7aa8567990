#include "e2e/fixture.h"

#include <iostream>

#include "base/text.h"

namespace etcdop::e2e {

std::string value_of(const Cluster& cluster, const std::string& key) {
  etcd::Page page;
  eventually("etcd answers for " + key, [&] {
    page = must(cluster.client().range({key}));
    return true;
  });
  return page.items.empty() ? "" : page.items[0].value;
}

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
