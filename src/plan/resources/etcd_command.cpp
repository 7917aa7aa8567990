#include <format>

#include "plan/resources/resources.h"

namespace etcdop::plan {

protocol::EtcdCommand etcd_command_for(const Template& from, const MemberSpec& spec) {
  protocol::EtcdCommand command{spec.image, spec.version};
  // A cluster that was taken over may be newer than the table.
  const api::Release* known = api::release_of(spec.version.minor);
  for (const api::Release::Flag& flag : (known != nullptr ? *known : api::releases().back()).flags) {
    // The user's environment wins: etcd exits if a setting is given both ways.
    const bool set_by_user = std::ranges::any_of(api::variables_for(flag.name), [&](const std::string& variable) {
      return from.pod.env_names.contains(variable);
    });
    const bool applies = !flag.only_with_peer_tls || !from.tls.secrets.peer_secret.empty();
    if (applies && !set_by_user && spec.version.patch >= flag.from_patch)
      command.flags.push_back(std::format("--{}={}", flag.name, flag.value));
  }
  return command;
}

}  // namespace etcdop::plan
