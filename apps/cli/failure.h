// How a command ends early. main() turns each of these into a line and an exit status.
#pragma once

#include <fmt/format.h>

#include <exception>
#include <stdexcept>
#include <utility>

namespace sedum::cli {

// Exit status 1. The message names the cause and the remedy.
class Failure : public std::runtime_error {
 public:
  template <typename... Arguments>
  explicit Failure(fmt::format_string<Arguments...> pattern, Arguments&&... arguments)
      : std::runtime_error(fmt::format(pattern, std::forward<Arguments>(arguments)...)) {}
};

// Exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The reader of standard output has all it wants, as `head` does. That is no failure.
class OutputClosed : public std::exception {};

}  // namespace sedum::cli
