#pragma once

#include <string>
#include <vector>

#include "e2e/harness/object.h"

// What processes of this machine use, from /proc. The sandbox's containers are such processes.
namespace etcdop::bench {

// Those of the pod's first container, its first process first.
std::vector<int> processes_in(const e2e::Object& pod);

// `field` is a line of /proc/PID/status, such as "VmRSS". Zero once the process has gone.
double mebibytes_of(int process, const std::string& field);
double processor_seconds_of(int process);

}  // namespace etcdop::bench
