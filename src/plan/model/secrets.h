#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "plan/model/owner.h"

// What the planner is told of Secrets. No key or password is among it.
namespace etcdop::plan {

enum class TlsRole { Peer, Server, Operator };

// A Secret that members mount, or are meant to, as checked for its role.
struct Credential {
  TlsRole role = TlsRole::Peer;
  std::string secret;
  bool missing = false;
  std::string problem;             // empty if it can be used
  std::string hash;                // its part of protocol::TlsConfig::approved
  std::vector<std::string> cas;    // its bundle, as PEM
  std::vector<std::string> needs;  // the CAs that a port must trust to accept it
  Time expiry;                     // of the first to expire, of the certificate and those CAs
  Time issued;
};

// The cluster's own CAs, one for peers and one for clients, which are made and rotated together.
struct Authority {
  enum class Phase {
    Steady,
    Introducing,  // the next CAs are in the bundles, and the old ones still sign
    Retiring,     // the new CAs sign, and the old ones are still in the bundles
  };
  Phase phase = Phase::Steady;
  Time issued;
  Time expiry;
  std::string next_id;
  Time next_expiry;
  std::string next_peer_ca;
  std::string next_client_ca;
  std::string state;  // changes whenever the signer or the bundles do
};

// A certificate that the operator has issued.
struct Leaf {
  std::string request;          // the hash of what was asked for
  std::string authority_state;  // when it was issued
  Time state_since;             // when this Secret first showed that state
  Time issued;
  Time expiry;
};

// A Secret that `TLS.auto` keeps. `content` is absent if the Secret is, or if it is damaged.
template <typename Content>
struct KeptSecret {
  std::string name;
  std::string resource_version;  // empty if there is no such Secret
  Owner owner = Owner::Nobody;
  bool foreign = false;  // the operator did not make it for this cluster
  std::optional<Content> content;
};

struct Auth {
  enum class State {
    Unknown,  // no member could be asked
    Off,
    SignedIn,     // with the password in the Secret
    OldPassword,  // only the one before it works
    Refused,
  };
  enum class Presence { Unknown, Missing, Present };

  State state = State::Unknown;
  std::string secret;  // from which the wanted password was read
  std::string secret_problem;
  bool copy_is_current = true;  // the operator's copy, with which it can change the password later
  Presence token_key = Presence::Unknown;
  Presence standby_password = Presence::Unknown;

  [[nodiscard]] bool is_on() const { return state != State::Unknown && state != State::Off; }
};

}  // namespace etcdop::plan
