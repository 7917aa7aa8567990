#pragma once

#include <map>
#include <string>

#include "plan/observed.h"

// A spec as a list of fields, so that it can be compared with what the legacy operator's members run, and be changed to
// match.
namespace etcdop::plan {

// From a field, such as "pod.resources", to its value as JSON. "null" means that it is not set.
using Fields = std::map<std::string, std::string>;

inline constexpr char kUnset[] = "null";
inline constexpr char kVersionField[] = "version";
inline constexpr char kPvcField[] = "pod.persistentVolumeClaimSpec";

// Empty text is not set.
std::string text_value(const std::string& text);
std::string value_in(const api::ClusterSpec& spec, const std::string& field);
// Fails if the values do not go with the rest of the spec.
Result<api::ClusterSpec> with_values(const api::ClusterSpec& spec, const Fields& values);

// What the pod has, for each field in which it falls short of the spec. `pvc` is the pod's, if that was seen.
Fields shortfall_of(const Observed& observed, const Pod& pod, const Pvc* pvc);
// The same for a member of which only the PVC is left.
Fields shortfall_of(const Observed& observed, const Pvc& pvc);

}  // namespace etcdop::plan
