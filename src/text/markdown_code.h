// Follows whether a text, given a byte at a time, is inside Markdown's code. A marker that is
// written there is being quoted.
#pragma once

#include <cstddef>

namespace sedum {

class MarkdownCode {
 public:
  void add(char byte) {
    if (byte == '`') {
      ++run_;
      return;
    }
    opener_ = opener_after_run();
    run_ = 0;
    // A stray backtick must not make code of the rest of the reply.
    if (byte == '\n' && opener_ < kFenceBackticks) opener_ = 0;
  }

  // These are about the next byte, unless that is a backtick.
  bool is_in_code() const { return opener_after_run() > 0; }
  bool is_in_span() const { return is_in_code() && opener_after_run() < kFenceBackticks; }

 private:
  static constexpr std::size_t kFenceBackticks = 3;

  std::size_t opener_after_run() const {
    if (opener_ == 0) return run_;
    const bool closes = opener_ < kFenceBackticks ? run_ == opener_ : run_ >= opener_;
    return closes ? 0 : opener_;
  }

  std::size_t opener_ = 0;  // How many backticks opened the code; zero outside it.
  std::size_t run_ = 0;     // How many backticks the text ends with.
};

}  // namespace sedum
