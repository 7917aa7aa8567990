#include "api/metadata.h"

#include <algorithm>
#include <cctype>

#include "api/names.h"

namespace etcdop::api {
namespace {

bool is_in_our_group(std::string_view key) { return key.starts_with(std::string(kGroup) + "/"); }

bool is_label_value(std::string_view text) {
  const auto is_alphanumeric = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto is_allowed = [&](char letter) {
    return is_alphanumeric(letter) || std::string_view("-_.").contains(letter);
  };
  return text.empty() || (text.size() <= 63 && is_alphanumeric(text.front()) && is_alphanumeric(text.back()) &&
                          std::ranges::all_of(text, is_allowed));
}

bool is_metadata_key(std::string_view key) {
  const std::size_t slash = key.find('/');
  const std::string_view name = key.substr(slash + 1);
  return !name.empty() && is_label_value(name) &&
         (slash == std::string_view::npos || is_dns_name(key.substr(0, slash)));
}

}  // namespace

bool is_reserved_label(std::string_view key) {
  return key == kAppLabel || key.starts_with("etcd_") || is_in_our_group(key);
}

bool is_reserved_annotation(std::string_view key) { return key == kVersionAnnotation || is_in_our_group(key); }

// Checked here, since with one that Kubernetes refuses no lost pod could be made again.
Metadata read_common_metadata(Reader metadata) {
  Metadata common{metadata.string_map("labels"), metadata.string_map("annotations")};
  const auto check_key = [&](const std::string& path, const std::string& key, bool reserved) {
    if (reserved) metadata.refuse(path, "this key is reserved for the operator; choose another");
    if (!is_metadata_key(key)) metadata.refuse(path, "is not a key that Kubernetes takes, such as example.com/team");
  };
  for (const auto& [key, value] : common.labels) {
    check_key("labels." + key, key, is_reserved_label(key));
    if (!is_label_value(value))
      metadata.refuse("labels." + key, "must be at most 63 letters and digits, with only '-', '_' or '.' between them");
  }
  for (const auto& [key, value] : common.annotations) check_key("annotations." + key, key, is_reserved_annotation(key));
  return common;
}

}  // namespace etcdop::api
