#include "controller/observe/issuer.h"

#include "api/format.h"
#include "base/json.h"
#include "controller/observe/objects.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::controller {
namespace {

// So that a node whose clock is behind accepts a certificate at once.
constexpr Duration kBackdating = 5min;
constexpr std::array<std::string_view, 2> kPurposes{"peer", "client"};

std::string key_name(std::string_view stage, std::string_view purpose, std::string_view suffix) {
  return std::string(stage).append(purpose).append(suffix);
}

pki::KeyPair pair_in(const Secret& secret, std::string_view stage, std::string_view purpose) {
  return {secret.value(key_name(stage, purpose, ".crt")), secret.value(key_name(stage, purpose, ".key"))};
}

void set_pair(Secret& secret, std::string_view stage, std::string_view purpose, const pki::KeyPair& pair) {
  secret.data[key_name(stage, purpose, ".crt")] = pair.certificate;
  secret.data[key_name(stage, purpose, ".key")] = pair.key;
}

std::string bundle_in(const Secret& authority, std::string_view purpose) {
  std::string bundle;
  for (const std::string_view stage : {"", "next-", "previous-"})
    bundle += pair_in(authority, stage, purpose).certificate;
  return bundle;
}

std::optional<pki::Certificate> certificate_of(const pki::KeyPair& pair) {
  const auto certificates = pki::parse_certificates(pair.certificate);
  return certificates && pki::check_key(pair) ? std::optional(certificates->front()) : std::nullopt;
}

Json mark_of(const Secret& secret) {
  const auto found = secret.annotations.find(kIssuedAnnotation);
  return found == secret.annotations.end() ? Json()
                                           : api::decode_format(found->second, kIssuedAnnotation).value_or(Json());
}

std::string short_hash(const std::string& text) { return pki::sha256_hex(text).substr(0, 16); }

std::string content_hash(const Secret& leaf) {
  return short_hash(leaf.value("tls.crt") + leaf.value("tls.key") + leaf.value("ca.crt"));
}

template <typename Content>
plan::KeptSecret<Content> kept(const std::string& name, const Result<Secret>& secret, const plan::Observed& cluster) {
  if (!secret) return {.name = name};
  return {name, secret->resource_version, owner_among(secret->owner_uids, cluster.uid),
          !is_made_for(*secret, cluster.name)};
}

}  // namespace

bool is_made_for(const Secret& secret, const std::string& cluster) {
  return string_at(mark_of(secret), {"cluster"}) == cluster;
}

void mark_as_made_for(Secret& secret, const std::string& cluster) {
  secret.annotations = {{kIssuedAnnotation, api::encode_format({{"cluster", cluster}})}};
}

plan::KeptSecret<plan::Authority> read_authority(const std::string& name, const Result<Secret>& secret,
                                                 const plan::Observed& cluster) {
  auto result = kept<plan::Authority>(name, secret, cluster);
  if (!secret) return result;
  const auto peer = certificate_of(pair_in(*secret, "", "peer"));
  if (!peer || !certificate_of(pair_in(*secret, "", "client"))) return result;
  plan::Authority& authority = result.content.emplace();
  authority.issued = peer->not_before + kBackdating;
  authority.expiry = peer->not_after;
  authority.state = short_hash(bundle_in(*secret, "peer") + bundle_in(*secret, "client"));
  const auto next_peer = certificate_of(pair_in(*secret, "next-", "peer"));
  const auto next_client = certificate_of(pair_in(*secret, "next-", "client"));
  if (next_peer && next_client) {
    authority.phase = plan::Authority::Phase::Introducing;
    authority.next_id = next_client->fingerprint.substr(0, 8);
    authority.next_expiry = next_peer->not_after;
    authority.next_peer_ca = next_peer->pem;
    authority.next_client_ca = next_client->pem;
  } else if (!secret->value("previous-peer.crt").empty()) {
    authority.phase = plan::Authority::Phase::Retiring;
  }
  return result;
}

plan::KeptSecret<plan::Leaf> read_leaf(const std::string& name, const Result<Secret>& secret,
                                       const plan::Observed& cluster) {
  auto result = kept<plan::Leaf>(name, secret, cluster);
  if (!secret) return result;
  const Json mark = mark_of(*secret);
  const auto certificates = pki::parse_certificates(secret->value("tls.crt"));
  if (!certificates || string_at(mark, {"content"}) != content_hash(*secret)) return result;
  result.content = {.request = string_at(mark, {"request"}),
                    .authority_state = string_at(mark, {"authority"}),
                    .state_since = parse_time(string_at(mark, {"authoritySince"})).value_or(Time{}),
                    .issued = certificates->front().not_before + kBackdating,
                    .expiry = certificates->front().not_after};
  return result;
}

Result<Secret> changed_authority(Secret secret, const plan::SaveAuthority& save, const plan::Observed& cluster,
                                 Time now) {
  using Change = plan::SaveAuthority::Change;
  mark_as_made_for(secret, cluster.name);
  if (save.change == Change::None) return secret;
  for (const std::string_view purpose : kPurposes) {
    pki::KeyPair signer = pair_in(secret, "", purpose);
    pki::KeyPair next;
    pki::KeyPair previous;
    if (save.change == Change::Promote) {
      previous.certificate = std::exchange(signer, pair_in(secret, "next-", purpose)).certificate;
    } else if (save.change != Change::Retire) {
      // Old versions of Go pick a CA by its name, so each has its own.
      const std::string name = "etcd " + std::string(purpose) + " CA " + pki::hex_encode(pki::random_bytes(6));
      auto made = TRY(pki::make_ca(name, now - kBackdating, now + save.validity, save.rsa));
      (save.change == Change::Create ? signer : next) = std::move(made);
    }
    set_pair(secret, "", purpose, signer);
    set_pair(secret, "next-", purpose, next);
    set_pair(secret, "previous-", purpose, previous);
  }
  return secret;
}

Result<Secret> issued_leaf(Secret secret, const plan::IssueCertificate& issue, const Secret& authority,
                           const plan::Observed& cluster, Time now) {
  const plan::Authority& state = *cluster.authority.content;
  // Servers are clients too: peers dial each other, and etcd's JSON gateway dials etcd.
  pki::LeafRequest request{.common_name = issue.common_name,
                           .for_servers = !issue.names.empty(),
                           .for_clients = true,
                           .not_before = now - kBackdating,
                           .not_after = std::min(now + issue.validity, state.expiry),
                           .rsa = issue.rsa};
  for (const std::string& name : issue.names)
    (pki::is_ip_address(name) ? request.ip_addresses : request.dns_names).push_back(name);
  const std::string_view purpose = issue.for_peers ? "peer" : "client";
  const auto pair = TRY(pki::issue(pair_in(authority, "", purpose), request));
  secret.data = {{"tls.crt", pair.certificate}, {"tls.key", pair.key}, {"ca.crt", bundle_in(authority, purpose)}};
  secret.annotations = {{kIssuedAnnotation, api::encode_format({{"cluster", cluster.name},
                                                                {"request", issue.request},
                                                                {"authority", state.state},
                                                                {"authoritySince", format_time(issue.state_since)},
                                                                {"content", content_hash(secret)}})}};
  return secret;
}

}  // namespace etcdop::controller
