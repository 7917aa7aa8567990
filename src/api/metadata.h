#pragma once

#include <map>
#include <string>

#include "api/reader.h"

namespace etcdop::api {

using StringMap = std::map<std::string, std::string>;

// `spec.commonMetadata`.
struct Metadata {
  StringMap labels;
  StringMap annotations;

  bool operator==(const Metadata&) const = default;
};

// Keys that the operator sets itself.
bool is_reserved_label(std::string_view key);
bool is_reserved_annotation(std::string_view key);

Metadata read_common_metadata(Reader metadata);

}  // namespace etcdop::api
