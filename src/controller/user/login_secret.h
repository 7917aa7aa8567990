#pragma once

#include "controller/user/cluster_info.h"

namespace etcdop::controller::user {

// The Secret that an EtcdUser's application mounts.
class LoginSecret {
 public:
  // Reads it and the password, and tells `user` what they are like.
  static Result<LoginSecret> read(const kube::Client& kube, const std::string& ns, const std::string& uid,
                                  const ClusterInfo& info, plan::user::User& user);

  [[nodiscard]] const std::string& password() const { return wanted_.at("password"); }
  [[nodiscard]] Result<> write(const kube::Client& kube, const std::string& ns, const ClusterInfo& info) const;

 private:
  Secret present_;
  plan::Observed owner_;  // the EtcdUser, in the place of a cluster to the issuer
  std::map<std::string, std::string> wanted_;
  std::optional<plan::IssueCertificate> certificate_;  // if a new one is due
};

}  // namespace etcdop::controller::user
