#include "controller/user/login_secret.h"

#include "base/json.h"
#include "base/text.h"
#include "controller/observe/issuer.h"
#include "pki/encoding.h"
#include "plan/resources/manifests.h"
#include "plan/tls/issuing.h"

namespace etcdop::controller::user {
namespace {

// No cluster can have this name, so no cluster takes the Secret for its own.
constexpr std::string_view kMarkPrefix = "etcduser/";

std::optional<plan::IssueCertificate> due_certificate(const ClusterInfo& info, const api::UserSpec& spec,
                                                      const std::optional<plan::Leaf>& leaf, Time now) {
  const api::AutoTls& tls = *info.issuing;
  plan::IssueCertificate wanted{
      .common_name = spec.certificate_login ? spec.username : "", .validity = tls.validity, .rsa = tls.rsa};
  wanted.request = plan::request_of(wanted);
  const bool is_current = leaf && leaf->request == wanted.request &&
                          leaf->authority_state == info.authority.content->state &&
                          now < leaf->issued + tls.validity * 2 / 3;
  return is_current ? std::nullopt : std::optional(wanted);
}

}  // namespace

Result<LoginSecret> LoginSecret::read(const kube::Client& kube, const std::string& ns, const std::string& uid,
                                      const ClusterInfo& info, plan::user::User& user) {
  using plan::user::Credentials;
  const api::UserSpec& spec = user.spec;
  const auto present = get_secret(kube, ns, spec.secret);
  if (!failed_with(present, Code::NotFound)) RETURN_IF_ERROR(present);
  LoginSecret login;
  login.present_ = present.value_or(Secret{.name = spec.secret});
  login.owner_ = {.name = std::string(kMarkPrefix) + user.name, .uid = uid, .authority = info.authority};

  std::string password = login.present_.password();
  if (!spec.password_secret.empty()) {
    const auto given = get_secret(kube, ns, spec.password_secret);
    if (!failed_with(given, Code::NotFound)) RETURN_IF_ERROR(given);
    password = given.transform(&Secret::password).value_or("");
    if (password.empty())
      user.secret_problem = given ? "Secret " + given->name + " lacks the key password" : given.error().message;
  }
  login.wanted_ = info.shared;
  login.wanted_["username"] = spec.username;
  login.wanted_["password"] = password.empty() ? pki::hex_encode(pki::random_bytes(24)) : password;

  const auto kept = read_leaf(spec.secret, present, login.owner_);
  if (info.issuing) {
    for (const char* key : {"ca.crt", "tls.crt", "tls.key"}) login.wanted_.erase(key);
    login.certificate_ = due_certificate(info, spec, kept.content, wall_time());
  }
  const auto is_there = [&](const auto& entry) { return login.present_.value(entry.first) == entry.second; };
  const bool is_current = kept.owner == plan::Owner::Us && !login.certificate_ &&
                          login.present_.common == info.common && std::ranges::all_of(login.wanted_, is_there);
  user.credentials = kept.foreign ? Credentials::Foreign : is_current ? Credentials::Current : Credentials::Outdated;
  return login;
}

Result<> LoginSecret::write(const kube::Client& kube, const std::string& ns, const ClusterInfo& info) const {
  Secret secret = present_;
  if (certificate_) secret = TRY(issued_leaf(secret, *certificate_, info.authority_secret, owner_, wall_time()));
  if (!info.issuing) mark_as_made_for(secret, owner_.name);
  for (const auto& [key, value] : wanted_) secret.data[key] = value;

  Json metadata = plan::common_metadata_patch(present_.common, info.common);
  metadata["ownerReferences"] = plan::owner_references({owner_.name.substr(kMarkPrefix.size()), owner_.uid});
  metadata["ownerReferences"][0]["kind"] = api::kUserKind;
  return put_secret(kube, ns, secret, metadata);
}

}  // namespace etcdop::controller::user
