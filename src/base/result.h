#pragma once

#include <expected>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

namespace etcdop {

// What a caller can do about a failure, whichever system it came from.
enum class Code {
  Invalid,  // the input is wrong, and trying again cannot help
  NotFound,
  AlreadyExists,
  Conflict,         // a precondition no longer holds
  Expired,          // the history asked for is gone: list again
  Unauthenticated,  // the credentials were refused
  Forbidden,        // the credentials lack a right
  NotReady,         // refused for now, and certainly not carried out
  Unavailable,      // no answer, or none in time: it may have been carried out
  Unsupported,      // the other side is too old for this
  Corrupt,          // stored bytes are not what was written
  Internal,
};

struct Error {
  Code code = Code::Internal;
  std::string message;
  bool timed_out = false;  // the other side took the call, and may still be working on it

  // The same error, with `context: ` before its message.
  [[nodiscard]] Error during(std::string_view context) const {
    return {code, std::string(context) + ": " + message, timed_out};
  }
};

// Failures of the world are returned; broken invariants are asserted.
template <typename T = void>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> fail(Code code, std::string message) {
  return std::unexpected(Error{code, std::move(message)});
}
inline std::unexpected<Error> fail(Error error) { return std::unexpected(std::move(error)); }

template <typename T>
bool failed_with(const Result<T>& result, Code code) {
  return !result && result.error().code == code;
}

// The same result, with `context: ` before the message of its error.
template <typename T>
Result<T> during(std::string_view context, Result<T> result) {
  return result ? std::move(result) : fail(result.error().during(context));
}

template <typename T>
Result<> without_value(const Result<T>& result) {
  return result ? Result<>() : fail(result.error());
}

// Throws unless `holds`. A reconcile contains that, so only its object is affected.
void invariant(bool holds, std::string_view what, std::source_location where = std::source_location::current());

}  // namespace etcdop

// Returns the error of a failed Result from the enclosing function.
#define RETURN_IF_ERROR(expression)                                   \
  do {                                                                \
    if (const auto& checked_result = (expression); !checked_result) { \
      return ::std::unexpected(checked_result.error());               \
    }                                                                 \
  } while (false)

// Likewise, and otherwise has the Result's value. Not within braces, where GCC would leak what came before it.
#define TRY(...)                                                       \
  ({                                                                   \
    auto tried_result = (__VA_ARGS__);                                 \
    if (!tried_result) return ::std::unexpected(tried_result.error()); \
    *::std::move(tried_result);                                        \
  })
