#include "backup.h"

#include <atomic>
#include <print>
#include <thread>

#include "base/text.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/cluster.h"
#include "e2e/harness/wait.h"
#include "pki/encoding.h"

namespace etcdop::bench {
namespace {

using e2e::must;
using e2e::require;

double seconds_for(const std::function<void()>& action) {
  const Time start = wall_time();
  action();
  return std::chrono::duration<double>(wall_time() - start).count();
}

// The sandbox's containers are processes of this machine, and their cgroups are named after them.
std::int64_t anonymous_kibibytes(const std::string& container_id) {
  std::int64_t total = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    if (!parse_integer(process.path().filename().native())) continue;
    if (!read_file(process.path() / "cgroup").value_or("").contains(container_id)) continue;
    for (const std::string& line : split(read_file(process.path() / "status").value_or(""), '\n')) {
      if (line.starts_with("RssAnon:")) total += std::stoll(line.substr(8));
    }
  }
  return total;
}

void wait_long_for(const e2e::Namespace& ns, kube::Resource kind) {
  const auto succeeded = [&] {
    const e2e::Object object = ns.get(kind, "large");
    require(object["status.succeeded"] == "true", object["status"]);
    return true;
  };
  e2e::eventually("it succeeds", succeeded, 15min);
}

BackupFigures measure_in(const e2e::Namespace& ns, int mebibytes) {
  const e2e::StoreServer minio(e2e::StoreServer::Kind::Minio, e2e::StoreServer::Transport::Tls,
                               e2e::sandbox_setting("SANDBOX_ADDRESS"));
  e2e::grant_access(ns, minio);
  ns.apply(e2e::secret_manifest("key", {{"key", pki::random_bytes(32)}}));
  ns.install_operator("--set resources.limits.memory=128Mi");
  const e2e::Object limited = ns.leading_operator();
  require(limited["spec.containers.0.resources.limits.memory"] == "128Mi", "the operator has no memory limit");

  e2e::step(std::format("Write {} MiB that cannot be compressed", mebibytes));
  const e2e::Cluster source(ns, "source");
  source.apply("{size: 1, version: 3.5.16}");
  source.wait_until_settled();
  const etcd::Client writer = etcd::Pool().client(source.target(source.leader()), 1min);
  std::map<std::string, std::string> hashes;
  for (int index = 0; index < mebibytes; ++index) {
    const std::string value = pki::random_bytes(1 << 20);
    must(writer.put(std::to_string(index), value));
    hashes[std::to_string(index)] = pki::sha256_hex(value);
  }

  const std::string container = limited["status.containerStatuses.0.containerID"];
  std::atomic<std::int64_t> peak = 0;
  const std::jthread sampler([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(250ms)) {
      peak = std::max(peak.load(), anonymous_kibibytes(container.substr(container.rfind('/') + 1)));
    }
  });
  BackupFigures figures;
  e2e::step("Back up");
  figures.backup_seconds = seconds_for([&] {
    e2e::apply_backup(
        ns, "large",
        e2e::storage(minio, "bench/large") +
            ", etcdCluster: {name: source}, createBucket: true, compression: zstd, encryptionSecret: key");
    wait_long_for(ns, e2e::kBackups);
  });
  figures.snapshot_bytes = std::stoll(ns.get(e2e::kBackups, "large")["status.lastSnapshot.size"]);
  source.remove();
  e2e::step("Restore");
  figures.restore_seconds = seconds_for([&] {
    e2e::apply_restore(ns, "large", "etcdCluster: {name: copy, size: 3, version: 3.5.16}, backup: {name: large}");
    wait_long_for(ns, e2e::kRestores);
  });
  figures.peak_mebibytes = static_cast<double>(peak) / 1024;

  const e2e::Cluster copy(ns, "copy");
  copy.wait_until_settled();
  const etcd::Client reader = etcd::Pool().client(copy.target(copy.leader()), 1min);
  for (const auto& [key, hash] : hashes) {
    require(pki::sha256_hex(must(reader.range({key})).items.at(0).value) == hash, "key " + key + " differs");
  }
  require(ns.leading_operator()["status.containerStatuses.0.containerID"] == container, "the operator was restarted");
  require(!join(ns.events("large"), " ").contains("ended with code"), "a worker was killed");
  return figures;
}

}  // namespace

BackupFigures measure_backup(int mebibytes) {
  e2e::install_definitions();
  const e2e::Namespace ns("bench-backup");
  try {
    return measure_in(ns, mebibytes);
  } catch (const e2e::Failure&) {
    std::print(stderr, "{}", ns.describe());
    throw;
  }
}

}  // namespace etcdop::bench
