#include "e2e/fixture.h"

#include <iostream>

#include "api/releases.h"
#include "base/text.h"
#include "e2e/harness/damage.h"

namespace etcdop::e2e {

std::string tested_version() {
  const char* chosen = std::getenv("E2E_ETCD");
  return chosen != nullptr ? chosen : api::default_version().text();
}

std::string open_ports(const Cluster& cluster) {
  std::string open;
  for (const Object& pod : cluster.pods()) {
    const std::string listening = run_in_network_of(pod, "ss -Hltn") + "\n";
    require(listening.contains(":2380 "), "the ports of " + pod.name() + " are not known: " + listening);
    for (const std::string& port :
         split(run("awk '{ sub(/.*:/, \"\", $4); print $4 }'", std::string(trim(listening))), '\n')) {
      for (const bool over_tls : {false, true}) {
        // With the login, so that only the certificate is missing.
        etcd::Target stranger = cluster.target(pod);
        stranger.port = std::stoi(port);
        stranger.tls->certificate = stranger.tls->key = "";
        if (!over_tls) stranger.tls.reset();
        if (etcd::Pool().client(stranger, 2s).range({"any"}))
          open += pod.name() + ":" + port + (over_tls ? " with TLS " : " ");
      }
    }
  }
  return open;
}

std::string value_of(const Cluster& cluster, const std::string& key) {
  etcd::Page page;
  eventually("etcd answers for " + key, [&] {
    page = must(cluster.client().range({key}));
    return true;
  });
  return page.items.empty() ? "" : page.items[0].value;
}

void consent_to(const std::string& question) { run(question.substr(question.find("kubectl"))); }

NamespaceTest::NamespaceTest() : ns(lower_case(testing::UnitTest::GetInstance()->current_test_suite()->name())) {}

void NamespaceTest::TearDown() {
  if (HasFailure()) std::cerr << ns.describe();
}

Cluster NamespaceTest::create(const std::string& name, const std::string& spec, const Access& access) const {
  Cluster cluster(ns, name, access);
  cluster.apply(spec);
  cluster.wait_until_settled();
  must(cluster.client().health());
  return cluster;
}

void OperatorTest::SetUp() {
  install_definitions();
  ns.install_operator();
}

}  // namespace etcdop::e2e
