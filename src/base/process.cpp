#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <algorithm>
#include <array>
#include <csignal>

namespace etcdop {
namespace {

std::vector<char*> pointers_to(Process::Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

Result<Process> Process::start(Words command, Options options) {
  std::array<int, 2> ends{};
  const bool both_ways = std::ranges::contains(options.streams, STDIN_FILENO);
  if ((both_ways ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) : pipe2(ends.data(), O_CLOEXEC)) !=
      0)
    return fail(system_error("pipe"));
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (options.without_input) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : options.streams) posix_spawn_file_actions_adddup2(&actions, theirs.get(), stream);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command[0].c_str(), &actions, &attributes, pointers_to(command).data(),
                                 options.environment ? pointers_to(*options.environment).data() : environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return Process(pid, std::move(ours));
  return fail(Code::Internal, "cannot run " + command[0] + ": " + std::generic_category().message(error));
}

Process::~Process() {
  signal(SIGKILL);
  wait();
}

void Process::close_input() const { shutdown(channel_.get(), SHUT_WR); }

void Process::signal(int number) const {
  if (const pid_t pid = pid_; pid != 0) kill(pid, number);
}

std::optional<bool> Process::uses(const std::filesystem::path& folder) const {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::string prefix = fs::canonical(folder, error) / "";
  if (error) return std::nullopt;
  for (fs::directory_iterator entry("/proc/" + std::to_string(pid_) + "/fd", error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code closed;
    if (fs::read_symlink(*entry, closed).native().starts_with(prefix)) return true;
  }
  return error ? std::nullopt : std::optional(false);
}

std::optional<int> Process::reap(int flags) {
  int status = 0;
  if (pid_ == 0 || TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) == 0) return std::nullopt;
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::optional<std::string> read_within(Duration timeout, const FileDescriptor& channel) {
  if (pollfd output{channel.get(), POLLIN}; poll(&output, 1, static_cast<int>(timeout.count())) <= 0) return "";
  std::array<char, 8192> buffer{};
  const ssize_t count = read(channel.get(), buffer.data(), buffer.size());
  return count > 0 ? std::optional(std::string(buffer.data(), count)) : std::nullopt;
}

std::string sibling_program(const std::string& name) {
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / name;
  return access(beside.c_str(), X_OK) == 0 ? beside.native() : name;
}

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

void allow_all_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

sigset_t block_signals(const std::vector<int>& numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace etcdop
