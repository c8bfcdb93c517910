#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace ridge {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFinding = 1;  // a regression, a mismatch, a failed benchmark
inline constexpr int kExitBadInput = 2;

// The user's file or option is at fault. The message is one line that names the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A provider or an engine cannot do what was asked. This is a reason in a report, not a failure.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Error = InputError, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `action`, and puts `place` (a file, a line, a layer) in front of any InputError.
template <class Action>
decltype(auto) within(std::string_view place, Action&& action) {
  try {
    return action();
  } catch (const InputError& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace ridge
