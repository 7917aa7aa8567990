// Linked into every sanitized program, so that those in a pod need no environment and no files.

#ifdef FOR_THREAD_SANITIZER
#undef NDEBUG  // or the header defines it inline
#include <absl/synchronization/mutex.h>

// Under TSan Abseil's header expects the library to have it, and an ordinary build of the library has not.
void absl::Mutex::Dtor() {}
#endif

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): the runtimes
// name these
extern "C" {

// A small quarantine, since some tests bound a program's memory.
const char* __asan_default_options() { return "quarantine_size_mb=8"; }
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
// Or a report from a worker that its test goes on to kill would be lost.
const char* __tsan_default_options() { return "halt_on_error=1"; }
const char* __lsan_default_options() { return "print_suppressions=0"; }

// The Azure SDK does not free a connection's share handle. Our own code makes none.
const char* __lsan_default_suppressions() { return "leak:curl_share_init\n"; }

// gRPC is not instrumented, so its synchronisation cannot be seen, within it or around the libraries that it calls.
// The AWS SDK is never shut down.
const char* __tsan_default_suppressions() {
  return "race:libgrpc\n"
         "race:libgpr\n"
         "race:libabsl\n"
         "race:libssl\n"
         "race:libcrypto\n"
         "race:libcares\n"
         "thread:aws_thread_launch\n";
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
