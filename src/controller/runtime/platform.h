#pragma once

#include <string>

#include "kube/client.h"
#include "pki/signature.h"
#include "plan/model/settings.h"

// What the operator finds out about where it runs.
namespace etcdop::controller {

// For the launchers of the pods that this process makes.
const pki::Signer& own_signer();

// The image of the container in our own pod that runs `program`.
Result<std::string> own_image(const kube::Client& kube, const std::string& ns, const std::string& pod,
                              const std::string& program);
// No value unless we run in a pod with an address of its own.
Result<std::optional<plan::OperatorPods>> operator_pods(const kube::Client& kube, const std::string& ns,
                                                        const std::string& pod);

// Whether this is OpenShift, which gives each pod its user and refuses one that names another.
Result<bool> assigns_user_ids(const kube::Client& kube);
// From a pod's resolv.conf, whose search path holds svc.<domain>. Empty if it does not.
std::string cluster_domain_in(std::string_view resolv_conf);

// Creates the CRD of `resource` unless there is one, which is left as it is.
Result<> create_definition(const kube::Client& kube, kube::Resource resource);

}  // namespace etcdop::controller
