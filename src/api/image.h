#pragma once

#include <map>
#include <string>
#include <string_view>

#include "api/cluster.h"
#include "base/result.h"

namespace etcdop::api {

// Where the administrator wants images to come from.
struct ImageSource {
  std::string registry;                    // a host with an optional path; empty leaves names as they are
  std::map<Version, std::string> digests;  // of the images in the default repository
};

// Puts `registry` in the place of the image's own host, and keeps its path, tag and digest. An image that is already
// under `registry` stays. The chart does the same to the operator's image.
std::string relocate_image(std::string_view image, std::string_view registry);

// What a member of this cluster runs at `version`, which may be a step on the way to the spec's.
std::string etcd_image(const ClusterSpec& spec, const Version& version, const ImageSource& source);

// "mirror.example.com:5000/team", without any slash at its end.
Result<std::string> parse_registry(std::string_view text);
// "3.6.18=sha256:...".
Result<std::pair<Version, std::string>> parse_pinned_digest(std::string_view text);

}  // namespace etcdop::api
