#include "large_data.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "e2e/harness/wait.h"
#include "pki/encoding.h"
#include "report.h"

namespace etcdop::bench {

using e2e::must;
using e2e::require;

Hashes fill(const e2e::Cluster& cluster, int mebibytes) {
  const etcd::Client writer = etcd::Pool().client(cluster.target(cluster.leader()), 1min);
  Hashes hashes;
  for (int index = 0; index < mebibytes; ++index) {
    const std::string value = pki::random_bytes(1 << 20);
    must(writer.put(std::to_string(index), value));
    hashes[std::to_string(index)] = pki::sha256_hex(value);
  }
  return hashes;
}

void require_values(const e2e::Cluster& cluster, const Hashes& hashes) {
  cluster.wait_until_settled();
  const etcd::Client reader = etcd::Pool().client(cluster.target(cluster.leader()), 1min);
  for (const auto& [key, hash] : hashes)
    require(pki::sha256_hex(must(reader.range({key})).items.at(0).value) == hash, "key " + key + " differs");
}

double seconds_from_rest(const std::function<void()>& stage) {
  const FileDescriptor disk(open(std::filesystem::temp_directory_path().c_str(), O_RDONLY | O_CLOEXEC));
  syncfs(disk.get());
  return seconds_for(stage);
}

}  // namespace etcdop::bench
