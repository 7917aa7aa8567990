#include "launcher/diagnosis.h"

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::launcher {
namespace {

constexpr std::size_t kLongestLine = 4096;
constexpr std::size_t kLongestSummary = 300;

constexpr std::array kFatalWords{"panic: ",
                                 "fatal error: ",
                                 "unexpected fault",
                                 " C | ",
                                 R"("level":"fatal")",
                                 R"("level":"panic")",
                                 "\tfatal\t",
                                 "\tpanic\t",
                                 "permanently removed",
                                 "flag provided but",
                                 "error verifying flags",
                                 "failed to verify flags",
                                 "invalid value"};
// The last two are frames of the storage engine in a panic's stack.
constexpr std::array kDamageWords{"invalid database",
                                  "checksum error",
                                  "version mismatch",
                                  "file size too small",
                                  "crc mismatch",
                                  "freepages: ",
                                  "already freed",
                                  "unexpected fault",
                                  "failed to recover v3 backend",
                                  "recovering backend from snapshot",
                                  "database snapshot",
                                  "tocommit(",
                                  "wal: ",
                                  "walpb: ",
                                  "read wal error",
                                  "failed to read WAL",
                                  "bolt.(*",
                                  "bolt.Open"};
constexpr std::array kEnvironmentWords{
    "no space left", "permission denied",   "read-only file system", "cannot allocate memory",
    "out of memory", "too many open files", "already locked",        "resource temporarily unavailable"};

constexpr std::array kPeerWords{"prober detected unhealthy status", "rejected connection on peer",
                                "health check for peer"};

std::string without_timestamp(std::string line) {
  if (const auto entry = parse_json(line); entry && entry->contains("msg")) {
    const std::string cause = string_at(*entry, {"error"});
    line = string_at(*entry, {"msg"}) + (cause.empty() ? "" : ": " + cause);
  } else if (const std::size_t bar = line.find(" | "); bar != std::string::npos) {
    line.erase(0, bar + 3);
  }
  return line.substr(0, kLongestSummary);
}

bool mentions(std::string_view line, const auto& words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return line.contains(word); });
}

}  // namespace

void Diagnosis::read(std::string_view output) {
  for (const char byte : output)
    if (byte == '\n')
      read_line(std::exchange(partial_line_, ""));
    else if (partial_line_.size() < kLongestLine)
      partial_line_ += byte;
}

void Diagnosis::read_line(std::string_view line) {
  if (trim(line).empty()) return;
  last_line_ = line;
  // Until a dial has failed, its prober gives no cause.
  if (mentions(line, kPeerWords) && mentions(line, std::array{R"("error":)", "could not connect"})) peer_line_ = line;
  if (fatal_line_.empty() && mentions(line, kFatalWords)) fatal_line_ = line;
  // Before that, the same words turn up in harmless lines.
  if (fatal_line_.empty()) return;
  damage_ |= mentions(line, kDamageWords);
  environment_ |= mentions(line, kEnvironmentWords);
}

std::string Diagnosis::summary() const { return without_timestamp(fatal_line_.empty() ? last_line_ : fatal_line_); }

std::string Diagnosis::peer_error() const { return without_timestamp(peer_line_); }

std::int64_t count_oom_kills() {
  constexpr std::string_view kName = "oom_kill ";
  for (const char* file : {"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"}) {  // v2 and v1
    for (const std::string& line : split(read_file(file).value_or(""), '\n'))
      if (line.starts_with(kName)) return parse_integer(line.substr(kName.size())).value_or(0);
  }
  return 0;
}

Result<std::string> output_of(const std::vector<std::string>& command) {
  auto child = TRY(Process::start(command, {.environment = Process::Words()}));
  auto output = child.channel().read_all();
  if (child.wait() == 0) return output;
  Diagnosis diagnosis;
  diagnosis.read(output.value_or("") + "\n");
  return fail(Code::Internal, command[0] + " failed: " + diagnosis.summary());
}

}  // namespace etcdop::launcher
