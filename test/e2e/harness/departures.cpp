#include "e2e/harness/departures.h"

#include <algorithm>

#include "base/json.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

Departures::Departures(const Cluster& cluster) {
  const std::string path =
      kube::kPods.path(cluster.ns().name()) + "?labelSelector=app%3Detcd,etcd_cluster%3D" + cluster.name();
  const Object list(must(kubernetes().get_path(path)));
  for (const Object& pod : list.items("items")) standing_.insert(pod.uid());
  fewest_ = standing_.size();
  const std::string watch = path + "&watch=true&resourceVersion=" + list["metadata.resourceVersion"];
  thread_ = std::jthread([this, watch](const std::stop_token& stop) {
    const auto ended = kubernetes().with_stop(stop).stream(watch, 1h, [&](std::string_view line) -> Result<> {
      const auto event = parse_json(line);
      RETURN_IF_ERROR(event);
      if (string_at(*event, {"type"}) == "ERROR") return fail(Code::Internal, std::string(line));
      see(Object(at(*event, {"object"})), string_at(*event, {"type"}) == "DELETED");
      return {};
    });
    const std::scoped_lock lock(mutex_);
    error_ = "the watch on pods ended: " + (ended ? "" : ended.error().message);
  });
}

void Departures::see(const Object& pod, bool gone) {
  const std::scoped_lock lock(mutex_);
  if (gone || pod.terminating()) {
    if (standing_.erase(pod.uid()) > 0) order_.push_back(pod.name());
  } else if (pod.ready()) {
    standing_.insert(pod.uid());
  }
  fewest_ = std::min(fewest_, standing_.size());
}

Names Departures::order() const {
  const std::scoped_lock lock(mutex_);
  require(error_.empty(), error_);
  return order_;
}

std::size_t Departures::fewest_standing() const {
  const std::scoped_lock lock(mutex_);
  require(error_.empty(), error_);
  return fewest_;
}

}  // namespace etcdop::e2e
