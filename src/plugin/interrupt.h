#pragma once

#include <functional>
#include <list>

namespace etcdop::plugin {

// From now on SIGINT, SIGTERM and SIGHUP end the program only after every OnInterrupt has run. Call it before any
// thread is started.
void handle_interrupts();

// Clears up, on another thread, what a signal would otherwise leave behind while this object lives.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> clear_up);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

 private:
  std::list<std::function<void()>>::iterator entry_;
};

}  // namespace etcdop::plugin
