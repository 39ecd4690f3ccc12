// The one path from a model's bytes to a reply: whole characters, then reasoning apart from the
// answer, then stop strings. Streamed and plain replies both take it, and how the bytes were split
// into tokens never changes the joined result.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "text/markdown_code.h"

namespace sedum {

struct Piece {
  enum class Kind { kText, kReasoning };
  using enum Kind;

  Kind kind;
  std::string text;  // Valid UTF-8, and never empty.
};

class OutputStream {
 public:
  // All strings are valid UTF-8.
  struct Options {
    // The answer ends before the first of these to be completed. Empty ones never match.
    std::vector<std::string> stop;
    // These are like `stop`, except that Markdown's code may quote them.
    std::vector<std::string> markup;
    std::string reasoning_open;        // Counts only at the start of a reply.
    std::string reasoning_close;       // Empty for a model that does not reason.
    bool starts_in_reasoning = false;  // The prompt ended with the opening marker.
  };

  explicit OutputStream(Options options);

  // Appends to `out` whatever later bytes can no longer change.
  void push(std::string_view bytes, std::vector<Piece>& out);
  // Appends all that was held back. A cut character becomes U+FFFD.
  void finish(std::vector<Piece>& out);
  // Whether a stop string was met. Anything pushed after that is dropped.
  bool stopped() const { return phase_ == Phase::kStopped; }
  bool is_reasoning() const { return phase_ == Phase::kAfterOpen || phase_ == Phase::kReasoning; }
  const std::string& stop_string() const { return stop_string_; }

 private:
  enum class Phase { kStart, kAfterOpen, kReasoning, kAfterClose, kAnswer, kStopped };

  // Follows how much of one string the text so far ends with (Knuth, Morris and Pratt), so that a
  // long stop string costs no more per byte than a short one.
  class Matcher {
   public:
    explicit Matcher(std::string target);
    // True when `byte` completes the target, after which the matcher must not be fed again.
    bool feed(char byte);
    std::size_t matched() const { return matched_; }
    void reset() { matched_ = 0; }

   private:
    std::string target_;
    std::vector<std::size_t> fallback_;
    std::size_t matched_ = 0;
  };

  void take(std::string_view text, std::vector<Piece>& out);
  bool take_at_start(char byte);
  void take_after_start(char byte, std::vector<Piece>& out);
  void take_reasoning(char byte, std::vector<Piece>& out);
  void take_answer(char byte, std::vector<Piece>& out);
  void leave_start(std::vector<Piece>& out);
  std::size_t settled_reasoning() const;
  void release(Piece::Kind kind, std::size_t size, std::vector<Piece>& out);

  std::string open_;
  Matcher close_;
  std::vector<Matcher> stops_;  // Those of `markup` come first.
  std::size_t markup_count_;
  MarkdownCode code_;
  std::string stop_string_;  // The one that was met.
  bool starts_in_reasoning_;
  Phase phase_;
  std::size_t opened_ = 0;  // Bytes of the opening marker seen so far.
  std::string fragment_;    // The start of a character.
  std::string held_;        // Whole characters that may yet be part of a marker or a stop string.
};

}  // namespace sedum
