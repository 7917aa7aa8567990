#pragma once

#include "kube/client.h"

namespace etcdop::bench {

// Gives a cluster with TLS.auto a client certificate as the operator would have issued it `age` ago.
void backdate_client_certificate(const kube::Client& kube, const std::string& ns, const std::string& cluster,
                                 Duration age, Duration validity);

}  // namespace etcdop::bench
