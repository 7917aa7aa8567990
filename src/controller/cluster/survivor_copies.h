#pragma once

#include <filesystem>

#include "controller/storage/scratch_pods.h"

namespace etcdop::controller {

inline constexpr char kClusterKind[] = "EtcdCluster";

// Where a survivor's data goes if its cluster has no store that works: a small database onto the operator's own disk,
// and a larger one into a scratch pod. That disk has the pod's address and token, so both last as long as it does.
class SurvivorCopies {
 public:
  using Rescuer =
      std::function<Result<protocol::Outcome>(const protocol::Location&, std::optional<std::int64_t> most_bytes)>;

  SurvivorCopies(const Context& context, const BackupOptions& options, ScratchOwner cluster)
      : context_(context), options_(options), cluster_(std::move(cluster)) {}

  Result<protocol::Outcome> store(const std::string& key, const Rescuer& rescue, const std::stop_token& stop) const;
  [[nodiscard]] Result<protocol::Location> locate(const std::string& key) const;
  void clear() const;

  // Whether the operator's disk knows of any for this cluster.
  static bool exist_for(const std::string& cluster_uid);

 private:
  [[nodiscard]] protocol::Location on_disk(const std::string& key) const;
  [[nodiscard]] std::filesystem::path pointer_to(const std::string& key) const;

  const Context& context_;
  const BackupOptions& options_;
  ScratchOwner cluster_;
};

}  // namespace etcdop::controller
