#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.h"

// Parses the API server's answers. Two parts of each object become null:
//
// - What is nested deeper than kDeepestJson. Anyone who may write a custom resource can cause that, and refusing the
//   answer would hide every other object in it. A spec's own limit is far lower, so the object is still refused.
// - metadata.managedFields, which we never read, and which can be as large as all the rest.
namespace etcdop::kube {

Result<Json> decode_object(std::string_view body);

struct WatchEvent {
  std::string type;  // empty if the line is not an event
  Json object;
};
WatchEvent decode_event(std::string_view line);

// Hands over the items of a list one by one, so that only one is in memory. Returns the rest of the list.
Result<Json> decode_list(std::string_view body, const std::function<void(const Json& item)>& receive);

}  // namespace etcdop::kube
