// What it costs to refuse an object that is past a limit, and how the cost of one below the limits grows.

#include <format>

#include "base/json.h"
#include "e2e/harness/oversized.h"
#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"
#include "parts.h"
#include "usage.h"

namespace etcdop::bench {
namespace {

void measure_refusal(const e2e::Namespace& ns, int process, const e2e::Oversized& object, Report& report) {
  const std::string id = "refuse-" + object.name;
  const double used_before = processor_seconds_of(process);
  const e2e::Cluster posted = object.post(ns);
  report.add({id, object.title + ": refused", "s", 1}, seconds_for([&] { object.wait_for_refusal(posted); }));
  report.add({id + "-processor", "  the operator's processor time"}, processor_seconds_of(process) - used_before);
  ns.stop_operator();
  report.add(
      {id + "-floor", "  the API server's time for a write of its status"}, seconds_for([&] {
        e2e::must(e2e::kubernetes().patch_status(e2e::kClusters, ns.name(), object.name, {{"status", {{"size", 1}}}}));
      }));
  e2e::must(e2e::kubernetes().send({"DELETE", e2e::kClusters.path(ns.name()) + "/" + object.name}));
  ns.start_operator();
}

// Each takes about 30 bytes.
std::string spec_with_annotations(int count) {
  std::string annotations;
  for (int index = 0; index < count; ++index) annotations += std::format("example.com/key-{:04}: value, ", index);
  return "{size: 3, pod: {annotations: {" + annotations + "}}}";
}

}  // namespace

void measure_limits(const e2e::Namespace& ns, const Options& options, Report& report) {
  ns.install_operator("--set resources.limits.memory=128Mi");
  const auto operator_process = [&] { return processes_in(ns.leading_operator()).at(0); };
  const e2e::Cluster good(ns, "good");
  good.apply("{size: 3}");
  good.wait_until_settled();
  const e2e::Writer writer(good);
  for (int run = 0; run < options.runs; ++run) {
    for (const e2e::Oversized& object : e2e::oversized_clusters()) {
      const int process = operator_process();
      good.kill_pods({good.follower().name()});
      measure_refusal(ns, process, object, report);
      good.wait_until_settled();
    }
  }
  writer.verify();
  good.remove();

  for (int run = 0; run < options.runs; ++run) {
    for (const int kilobytes : {3, 30}) {
      const e2e::Cluster cluster(ns, std::format("sized-{}-{}", kilobytes, run));
      const double used_before = processor_seconds_of(operator_process());
      cluster.apply(spec_with_annotations(kilobytes * 33));
      cluster.wait_until_settled();
      Figure figure{std::format("spec-{}", kilobytes),
                    std::format("Processor time to create a cluster whose spec has {} KB", kilobytes)};
      if (kilobytes == 30) {
        figure.target = 10;
        figure.baseline = "spec-3";
      }
      report.add(figure, processor_seconds_of(operator_process()) - used_before);
      cluster.remove();
      cluster.wait_until_no_pods();
    }
  }
}

}  // namespace etcdop::bench
