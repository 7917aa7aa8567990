#include "kube/resource.h"

#include <format>

namespace etcdop::kube {
namespace {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~").contains(letter);
    escaped += plain ? std::string(1, letter) : std::format("%{:02X}", byte);
  }
  return escaped;
}

}  // namespace

std::string Resource::path(std::string_view ns, std::string_view name) const {
  std::string path = std::format("/{}/{}", api_version.contains('/') ? "apis" : "api", api_version);
  if (!ns.empty()) path += "/namespaces/" + escape(ns);
  path.append("/").append(plural);
  if (!name.empty()) path += "/" + escape(name);
  return path;
}

std::string with_query(std::string path, Query query) {
  for (const auto& [name, value] : query)
    if (!value.empty()) path += std::format("{}{}={}", path.contains('?') ? '&' : '?', name, escape(value));
  return path;
}

}  // namespace etcdop::kube
