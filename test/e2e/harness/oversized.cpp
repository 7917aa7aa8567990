#include "e2e/harness/oversized.h"

#include <format>

#include "api/names.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {
namespace {

std::string nested_lists(std::size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); }

std::string map_of_maps(int keys) {
  std::string map = "{";
  for (int key = 0; key < keys; ++key) map += std::format(R"("{}":{{}},)", key);
  map.back() = '}';
  return map;
}

}  // namespace

Cluster Oversized::post(const Namespace& ns) const {
  const std::string annotations = state.empty() ? "" : std::format(R"("{}":"{}")", api::kStateAnnotation, state);
  const std::string object = std::format(
      R"({{"apiVersion":"{}","kind":"EtcdCluster","metadata":{{"name":"{}","annotations":{{{}}}}},"spec":{{"size":1,"pod":{}}}}})",
      api::kApiVersion, name, annotations, pod);
  must(kubernetes().send({"POST", kClusters.path(ns.name()), object}));
  return {ns, name};
}

void Oversized::wait_for_refusal(const Cluster& posted) const {
  posted.wait_for(state.empty() ? "Valid" : "Progressing", state.empty() ? "False/InvalidSpec" : "False/Blocked",
                  cause);
}

std::vector<Oversized> oversized_clusters() {
  return {
      {"state", "A state nested 120,000 deep", "128 levels deep", "{}", nested_lists(120'000)},
      {"deep", "A spec nested 9,000 deep", "32 levels deep", R"({"affinity":{"values":)" + nested_lists(9000) + "}}"},
      {"wide", "A spec of 60,000 keys", "the limit is 32768", R"({"affinity":)" + map_of_maps(60'000) + "}"},
      {"large", "A pod annotation of 140 KB", "the limit is 32768",
       R"({"annotations":{"filler":")" + std::string(140'000, 'x') + R"("}})"}};
}

}  // namespace etcdop::e2e
