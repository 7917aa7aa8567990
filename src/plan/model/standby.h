#pragma once

#include <optional>
#include <string>
#include <variant>

#include "api/standby.h"
#include "protocol/launcher.h"
#include "protocol/standby.h"

// What is stored and observed of a standby.
namespace etcdop::plan {

// A standby stays one after `spec.standby` has gone, until its promotion is complete.
struct Standby {
  struct Following {
    std::string divergence;  // how it has been found to differ from its source, if it has
    bool operator==(const Following&) const = default;
  };
  // Every member is told to stop etcd. None has changed its data, so they can all follow again.
  struct Stopping {
    std::int64_t revision = 0;  // that their databases must have
    std::string loss;
    Time since;
    bool operator==(const Stopping&) const = default;
  };
  // Every member is told to promote its data. There is no way back.
  struct Converting {
    protocol::Promotion promotion;
    std::string loss;
    Time since;
    bool operator==(const Converting&) const = default;
  };

  api::StandbySource source;
  std::uint64_t source_id = 0;
  std::int64_t seed_revision = 0;
  std::variant<Following, Stopping, Converting> stage;

  bool operator==(const Standby&) const = default;
  [[nodiscard]] const Following* following() const { return std::get_if<Following>(&stage); }
  [[nodiscard]] const Stopping* stopping() const { return std::get_if<Stopping>(&stage); }
  [[nodiscard]] const Converting* converting() const { return std::get_if<Converting>(&stage); }
  [[nodiscard]] protocol::StandbyConfig config() const {
    return {stopping() != nullptr, converting() != nullptr ? std::optional(converting()->promotion) : std::nullopt};
  }
};

// The source of a promoted cluster is looked at for a while longer, in case it still takes writes.
struct FormerSource {
  api::StandbySource source;
  std::uint64_t source_id = 0;

  bool operator==(const FormerSource&) const = default;
};

// The worker that applies a source's changes runs for as long as the plan has the same order and leader.
struct MirrorOrder {
  std::uint64_t cluster_id = 0;  // of the standby
  api::StandbySource source;
  std::uint64_t source_id = 0;
  std::int64_t seed_revision = 0;
  bool drains = false;

  bool operator==(const MirrorOrder&) const = default;
};

struct MirrorReport {
  MirrorOrder order;
  std::string leader_ip;  // to which its worker was sent
  protocol::StandbyState state;
  std::optional<Error> problem;  // with which the last worker ended, unless a later one has got anywhere
  std::optional<Time> drained;   // when a worker last found nothing more to apply
  Time time;                     // as of which all this holds

  // A promotion that is held up for longer reads its source again.
  [[nodiscard]] bool is_drained_at(Time now) const { return drained && now - *drained < 3s; }
};

}  // namespace etcdop::plan
