#pragma once

#include <map>
#include <string>

#include "api/cluster.h"
#include "base/result.h"

// A spec as a list of fields, so that single ones can be compared and held back.
namespace etcdop::plan {

// From a field, such as "pod.resources", to its value as JSON. "null" means that it is not set.
using Fields = std::map<std::string, std::string>;

inline constexpr char kUnset[] = "null";
inline constexpr char kVersionField[] = "version";
inline constexpr char kPvcField[] = "pod.persistentVolumeClaimSpec";

// Empty text is not set.
std::string text_value(const std::string& text);
std::string tls_value(const api::StaticTls& secrets);
std::string value_in(const api::ClusterSpec& spec, const std::string& field);
// Fails if the values do not go with the rest of the spec.
Result<api::ClusterSpec> with_values(const api::ClusterSpec& spec, const Fields& values);

}  // namespace etcdop::plan
