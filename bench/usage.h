#pragma once

#include <string>
#include <vector>

#include "e2e/harness/namespace.h"
#include "report.h"

// What processes of this machine use, from /proc. The sandbox's containers are such processes.
namespace etcdop::bench {

// Those of the pod's first container, its first process first.
std::vector<int> processes_in(const e2e::Object& pod);

// `field` is a line of /proc/PID/status or smaps_rollup, such as "VmRSS" or "Pss". Zero once the process has gone.
double mebibytes_of(int process, const std::string& field);
double processor_seconds_of(int process);
// That process and its children.
std::vector<int> family_of(int process);
// Their proportional set size, which counts each page once.
double mebibytes_of(const std::vector<int>& processes);

// The most that the operator has had resident since it started, which is what `top` or Prometheus can have seen.
void weigh_operator(const e2e::Namespace& ns, const std::string& with, double target, Report& report);

}  // namespace etcdop::bench
