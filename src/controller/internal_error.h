#pragma once

#include <vector>

#include "api/condition.h"
#include "controller/controller.h"
#include "controller/status_writer.h"

namespace etcdop::controller {

inline constexpr char kInternalError[] = "InternalError";

// Starts the counter at zero, so that Prometheus sees the first error as an increase.
void export_internal_errors(Metrics& metrics, kube::Resource resource);

// For a reconcile that has thrown: counts it, and sets Degraded on its object. Nothing is being checked any more, so
// all other conditions become Unknown. Returns the new conditions.
std::vector<api::Condition> report_internal_error(const Context& context, StatusWriter& writer, kube::Resource resource,
                                                  const Key& key, const Error& error);

}  // namespace etcdop::controller
