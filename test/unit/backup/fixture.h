#pragma once

#include <gmock/gmock.h>

#include "api/releases.h"
#include "backup/snapshot.h"
#include "backup/workers.h"
#include "base/process.h"
#include "e2e/harness/backup_stores.h"
#include "e2e/harness/wait.h"
#include "etcd/client.h"
#include "pki/encoding.h"
#include "unit/server/server.h"

namespace etcdop::backup {

template <typename T>
std::string refusal(const Result<T>& result) {
  return result ? "it succeeded" : result.error().message;
}

// With its SHA-256 after it, as snapshots and segments end.
inline std::string with_trailer(const std::string& body) {
  std::string all;
  e2e::must(with_checksum(stream_of(body))([&](std::string_view bytes) { return all += bytes, Result<>(); }));
  return all;
}

inline std::string flipped(std::string bytes, std::size_t offset) {
  bytes[offset] ^= 1;
  return bytes;
}

// For tests of etcd-backup-worker against real etcd, with a folder for a store.
class Worker : public testing::Test {
 protected:
  struct Etcd {
    explicit Etcd(const std::string& version = api::default_version().text(),
                  const std::vector<std::string>& flags = {})
        : server(version), client(etcd::Pool().client(server.target(), 30s)) {
      for (const std::string& flag : flags) server.add_flag(flag);
      server.start();
      e2e::eventually("etcd serves", [&] { return client.health().has_value(); });
    }
    // Returns the last revision.
    std::int64_t fill(int count, std::size_t size) const {
      std::int64_t revision = 0;
      for (int index = 0; index < count; ++index)
        revision = e2e::must(client.put(std::to_string(index), pki::random_bytes(size)));
      return revision;
    }
    // Returns a client that logs in as root.
    [[nodiscard]] etcd::Client turn_auth_on() const {
      etcd::Target target = server.target();
      target.login = {"root", "sesame"};
      e2e::must(client.add_user(*target.login));
      e2e::must(client.add_role("root"));
      e2e::must(client.grant_role("root", "root"));
      e2e::must(client.enable_auth());
      return etcd::Pool().client(target, 30s);
    }
    etcd::Server server;
    etcd::Client client;
  };

  [[nodiscard]] Location place(const std::string& name, bool is_series = false) const {
    return {{.provider = store::Provider::Folder, .bucket = "b", .endpoint = folder.path()}, name, is_series, {}, true};
  }
  static Task backup_of(const Etcd& etcd, Location location) {
    return {std::move(location), Backup{{etcd.server.target()}}};
  }
  static Backup& job_of(Task& task) { return std::get<Backup>(task.job); }
  Result<Outcome> run(const Task& task, const Reporter& report = [](const Progress&) {}) {
    return workers.run(task, report, {});
  }
  Result<Outcome> inspect(Location location) { return run({std::move(location), Inspect{}}); }
  static std::string program() { return sibling_program("etcd-operator"); }

  e2e::TemporaryFolder folder;
  Workers workers{1};
};

}  // namespace etcdop::backup
