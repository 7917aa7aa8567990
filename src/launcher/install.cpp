#include "launcher/setup.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "launcher/diagnosis.h"
#include "launcher/hosts.h"
#include "launcher/restore.h"
#include "protocol/restore_channel.h"

namespace etcdop::launcher {

Result<> install(const std::filesystem::path& folder, const std::string& etcdutl) {
  // The two containers need not run as the same user.
  umask(0);
  const auto self = TRY(read_file("/proc/self/exe"));
  RETURN_IF_ERROR(replace_file(folder / "etcd-launcher", self, 0755));
  if (!etcdutl.empty()) {
    const auto message = TRY(install_restore_tools("/usr/local/bin/" + etcdutl, folder / kRestoreTools));
    RETURN_IF_ERROR(protocol::leave_termination_message(message));
    RETURN_IF_ERROR(install_root_password("/usr/local/bin/etcd-backup-worker",
                                          std::string(protocol::kRootSecretFolder) + "/password",
                                          folder / kRestoreTools));
  }
  const auto hosts = TRY(read_file("/etc/hosts"));
  return HostsFile(folder / "hosts").reset(hosts);
}

Result<> check_version(const Setup& setup) {
  // A bad setting would stop etcd before it prints anything.
  const auto output = TRY(output_of({setup.argv[0], "--version"}));
  constexpr std::string_view kPrefix = "etcd Version: ";
  const api::Version& wanted = setup.command.version;
  std::string found = "no version";
  for (const std::string& line : split(output, '\n'))
    if (line.starts_with(kPrefix)) found = line.substr(kPrefix.size());
  const auto version = api::parse_version(found);
  if (version && version->minor == wanted.minor && version->patch == wanted.patch) return {};
  return fail(Code::Invalid, "image " + setup.command.image + " reports " + found + ", not " + wanted.text());
}

}  // namespace etcdop::launcher
