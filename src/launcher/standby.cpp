#include "launcher/standby.h"

#include <unistd.h>

#include "datadir/standby.h"

namespace etcdop::launcher {

Process::Words equip_as_standby(const Setup& setup, std::vector<std::string>& argv) {
  // One revision may be the deletion of any number of keys.
  argv.insert(argv.end(), {"--max-txn-ops=2000000000", "--max-request-bytes=500000000"});
  // etcd still demands a certificate, but no longer takes the name in it, which may be root's, for a login.
  if (!setup.flag("client-cert-auth").empty()) argv.emplace_back("--client-cert-auth=false");
  // etcd exits if a setting is given both ways.
  Process::Words environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("ETCD_MAX_TXN_OPS=") && !variable.starts_with("ETCD_MAX_REQUEST_BYTES="))
      environment.emplace_back(variable);
  }
  return environment;
}

Result<protocol::StopPoint> stop_point_of(const std::filesystem::path& data) {
  const auto [revision, raft_index, hash] = TRY(datadir::position_of(TRY(datadir::Database::open(data))));
  return protocol::StopPoint{revision, raft_index, hash};
}

Result<> leave_standby(const std::filesystem::path& data, const std::optional<protocol::Promotion>& promotion) {
  const auto missed = fail(Code::Corrupt, "it has missed the promotion of the standby");
  auto database = datadir::Database::open(data);
  const Result<bool> is_standby = database.and_then(datadir::is_standby);
  // If the database cannot be read, etcd says best why.
  if (!promotion) return is_standby.value_or(false) ? missed : Result<>();
  const bool is_due = TRY(is_standby);
  const datadir::Position position = TRY(datadir::position_of(*database));
  if (!is_due) return position.revision >= promotion->first_revision ? Result<>() : missed;
  if (position.hash != promotion->from.hash || position.raft_index > promotion->from.raft_index) return missed;
  say("promoting the standby's data at revision " + std::to_string(position.revision));
  return datadir::promote(*database, promotion->first_revision);
}

}  // namespace etcdop::launcher
