#include "plugin/interrupt.h"

#include "base/process.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

namespace etcdop::plugin {
namespace {

std::mutex mutex;
std::list<std::function<void()>> clear_ups;

}  // namespace

void handle_interrupts() {
  // A closed pipe shows as a failed write instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::vector numbers{SIGINT, SIGTERM, SIGHUP};
  // As under nohup, one that is ignored stays so.
  std::erase_if(numbers, [](int number) {
    struct sigaction old{};
    return sigaction(number, nullptr, &old) != 0 || old.sa_handler == SIG_IGN;
  });
  std::thread([signals = block_signals(numbers)] {
    int number = 0;
    sigwait(&signals, &number);
    const std::scoped_lock lock(mutex);
    if (isatty(STDERR_FILENO) == 1) std::fputs("\n", stderr);
    for (const auto& clear_up : clear_ups) clear_up();
    // A shell stops its loop only for a program that died of the signal.
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
  }).detach();
}

OnInterrupt::OnInterrupt(std::function<void()> clear_up) {
  const std::scoped_lock lock(mutex);
  entry_ = clear_ups.insert(clear_ups.end(), std::move(clear_up));
}

OnInterrupt::~OnInterrupt() {
  const std::scoped_lock lock(mutex);
  clear_ups.erase(entry_);
}

}  // namespace etcdop::plugin
