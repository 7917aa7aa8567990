// As many real clusters at once as two cores hold.

#include <algorithm>
#include <deque>
#include <format>

#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"
#include "parts.h"
#include "usage.h"

namespace etcdop::bench {

void measure_ten_clusters(const e2e::Namespace& ns, const Options& /*options*/, Report& report) {
  constexpr int kCount = 10;
  ns.install_operator();
  std::vector<e2e::Cluster> clusters;
  std::string manifests;
  for (int index = 0; index < kCount; ++index) {
    const e2e::Cluster& cluster = clusters.emplace_back(ns, std::format("tenant{}", index));
    manifests += "---\n" + cluster.manifest("{size: 3, pod: {" + e2e::kPvc + "}}");
  }
  e2e::set_poll_interval(500ms);  // a list of thirty pods is not free
  const auto wait_until_all_are_ready = [&] {
    e2e::eventually("every pod is Ready", [&] {
      return std::ranges::count_if(ns.list(kube::kPods, "app=etcd"), &e2e::Object::ready) == std::ssize(clusters) * 3;
    });
  };
  report.add({"ten-create", "Ten clusters created at once, the slowest"}, seconds_for([&] {
               ns.apply(manifests);
               wait_until_all_are_ready();
             }));

  std::deque<e2e::Writer> writers;
  e2e::Names victims;
  for (const e2e::Cluster& cluster : clusters) {
    cluster.wait_until_settled();
    writers.emplace_back(cluster);
    victims.push_back(cluster.leader().name());
  }
  report.add({"ten-heal", "The leader's pod of each killed, the slowest"}, seconds_for([&] {
               for (int index = 0; index < kCount; ++index) clusters[index].kill_pods({victims[index]});
               wait_until_all_are_ready();
             }));
  for (const e2e::Writer& writer : writers) writer.verify();
  weigh_operator(ns, "ten clusters", 40, report);
}

}  // namespace etcdop::bench
