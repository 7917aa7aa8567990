#include "usage.h"

#include <unistd.h>

#include <format>

#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/wait.h"

namespace etcdop::bench {

std::vector<int> processes_in(const e2e::Object& pod) {
  const std::string container = split(pod["status.containerStatuses.0.containerID"], '/').back();
  e2e::require(!container.empty(), pod.name() + " has no container");
  std::vector<int> processes;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto process = parse_integer(entry.path().filename().native());
    if (process && read_file(entry.path() / "cgroup").value_or("").contains(container))
      processes.push_back(static_cast<int>(*process));
  }
  return processes;
}

double mebibytes_of(int process, const std::string& field) {
  const std::string status =
      read_file(std::format("/proc/{}/{}", process, field == "Pss" ? "smaps_rollup" : "status")).value_or("");
  const std::size_t line = status.find("\n" + field + ":");
  return line == std::string::npos ? 0 : std::stod(status.substr(line + field.size() + 2)) / 1024;
}

double processor_seconds_of(int process) {
  const std::string line = e2e::must(read_file(std::format("/proc/{}/stat", process)));
  const std::vector<std::string> fields = split(line.substr(line.rfind(')') + 2), ' ');
  const double user_and_system = std::stod(fields.at(11)) + std::stod(fields.at(12));
  return user_and_system / static_cast<double>(sysconf(_SC_CLK_TCK));
}

std::vector<int> family_of(int process) {
  std::vector<int> family{process};
  for (const std::string& child : split(e2e::attempt(std::format("pgrep --parent {}", process)).out, '\n'))
    if (!child.empty()) family.push_back(std::stoi(child));
  return family;
}

double mebibytes_of(const std::vector<int>& processes) {
  double total = 0;
  for (const int process : processes) total += mebibytes_of(process, "Pss");
  return total;
}

void weigh_operator(const e2e::Namespace& ns, const std::string& with, double target, Report& report) {
  const int process = processes_in(ns.leading_operator()).at(0);
  const std::string id = "memory-" + with.substr(0, with.find(' '));
  report.add({id, "The operator's most resident memory, with " + with, "MiB", target}, mebibytes_of(process, "VmHWM"));
  report.add({id + "-files", "  of which its program and libraries", "MiB"}, mebibytes_of(process, "RssFile"));
}

}  // namespace etcdop::bench
