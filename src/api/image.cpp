#include "api/image.h"

#include <format>

#include "base/text.h"

namespace etcdop::api {
namespace {

// By the rule of container runtimes, for which "team/etcd" is a path on Docker Hub.
bool starts_with_host(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('/'));
  return first == "localhost" || first.find_first_of(".:") != std::string_view::npos;
}

bool made_of(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

}  // namespace

std::string relocate_image(std::string_view image, std::string_view registry) {
  const std::string prefix = std::string(registry) + "/";
  if (registry.empty() || image.starts_with(prefix)) return std::string(image);
  if (image.contains('/') && starts_with_host(image)) image.remove_prefix(image.find('/') + 1);
  return prefix + std::string(image);
}

std::string etcd_image(const ClusterSpec& spec, const Version& version, const ImageSource& source) {
  if (!spec.image.empty() && version == spec.version) return relocate_image(spec.image, source.registry);
  std::string image = spec.repository + ":v" + version.text();
  const auto pinned = source.digests.find(version);
  if (pinned != source.digests.end() && spec.repository == ClusterSpec().repository) image += "@" + pinned->second;
  return relocate_image(image, source.registry);
}

Result<std::string> parse_registry(std::string_view text) {
  while (text.ends_with('/')) text.remove_suffix(1);
  if (text.empty()) return "";
  const std::vector<std::string> parts = split(text, '/');
  const auto is_name = [](std::string_view part) { return made_of(part, "abcdefghijklmnopqrstuvwxyz0123456789._-"); };
  if (made_of(lower_case(parts[0]), "abcdefghijklmnopqrstuvwxyz0123456789.-:[]") &&
      std::all_of(parts.begin() + 1, parts.end(), is_name) && !text.contains("//")) {
    return std::string(text);
  }
  return fail(Code::Invalid, std::format("\"{}\" is not a registry, such as mirror.example.com:5000/team", text));
}

Result<std::pair<Version, std::string>> parse_pinned_digest(std::string_view text) {
  constexpr std::string_view kSeparator = "=sha256:";
  const std::size_t split_at = text.find(kSeparator);
  const auto version = parse_version(text.substr(0, split_at));
  const std::string_view hash = split_at == std::string_view::npos ? "" : text.substr(split_at + kSeparator.size());
  if (!version || hash.size() != 64 || !made_of(hash, "0123456789abcdef")) {
    return fail(Code::Invalid,
                std::format("\"{}\" is not a release and its digest, such as 3.6.18=sha256:<64 hex digits>", text));
  }
  return std::pair(*version, "sha256:" + std::string(hash));
}

}  // namespace etcdop::api
