#include "launcher/hosts.h"

#include <fcntl.h>
#include <resolv.h>
#include <unistd.h>

#include <array>

#include "base/file.h"

namespace etcdop::launcher {
namespace {

constexpr std::string_view kMarker = "# Written by etcd-launcher\n";
// Bounds the harm of a node whose clock is behind the operator's.
constexpr Duration kLongestLifetime = 60s;

}  // namespace

// In place, since a mount of one file would not follow a rename.
Result<> HostsFile::reset(const std::string& base) const {
  const FileDescriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return fail(system_error(path_.native()));
  RETURN_IF_ERROR(file.write_all(base));
  if (ftruncate(file.get(), static_cast<off_t>(base.size())) != 0) return fail(system_error(path_.native()));
  return {};
}

Result<> HostsFile::follow(const protocol::LauncherConfig& config, Time now) {
  if (config.addresses != ordered_) {
    ordered_ = config.addresses;
    lapse_ = std::min(config.addresses_until, now + kLongestLifetime);
  }
  std::string entries;
  if (now < lapse_)
    for (const auto& [host, address] : ordered_) entries.append(address).append(" ").append(host).append("\n");
  if (entries == written_) return {};
  written_ = entries;
  const auto present = TRY(read_file(path_));
  std::string content = present.substr(0, present.find(kMarker));
  if (!content.ends_with('\n')) content += '\n';
  return reset(content.append(kMarker).append(entries));
}

bool resolves_in_dns(const std::string& host) {
  std::array<unsigned char, NS_PACKETSZ> answer{};
  const auto has = [&](int type) { return res_search(host.c_str(), ns_c_in, type, answer.data(), answer.size()) > 0; };
  return has(ns_t_a) || has(ns_t_aaaa);
}

}  // namespace etcdop::launcher
