#pragma once

#include "controller/runtime/controller.h"
#include "plan/model/observed.h"
#include "protocol/worker.h"

namespace etcdop::controller {

// Of the certificate that a pod's init container has made, or empty. It comes through the API server, so it can be
// trusted.
std::string fingerprint_of(const Json& pod);

// The job that sends the epoch's snapshot to those of its initial members that ask for it. None if no member does.
std::optional<protocol::Deliver> delivery_for(const Context& context, const plan::Observed& cluster);

}  // namespace etcdop::controller
