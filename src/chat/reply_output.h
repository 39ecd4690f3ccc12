// A reply's events, and the whole that they add up to.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "constraints/answer_reader.h"
#include "runtime/event.h"
#include "text/output_stream.h"

namespace sedum {

std::string new_call_id();

class ReplyOutput {
 public:
  struct Options {
    OutputStream::Options stream;
    bool drops_leading_space = false;
    bool may_call = false;
  };
  explicit ReplyOutput(Options options);

  void add(const AnswerPart& part);
  void add(Event event) { events_.push_back(std::move(event)); }
  bool has_met_stop_string() const { return stream_.stopped(); }

  // Of the text, the reasoning and the calls so far.
  std::size_t size() const { return size_; }
  bool is_reasoning() const { return stream_.is_reasoning(); }
  bool is_in_call() const { return is_in_call_; }

  // Gives out what was held back, and returns the whole answer but for its finish reason.
  Answer finish();

  std::deque<Event>& events() { return events_; }

 private:
  void add_text(std::string_view text);
  void flush_text();
  void publish_text();
  void start_call(const std::string& name);
  void add_arguments(std::string_view json);

  OutputStream stream_;
  OutputStream arguments_{{}};  // Only makes whole characters.
  bool drops_leading_space_;
  bool may_call_;
  std::string spaces_;  // They are only layout if a call comes next.
  std::vector<Piece> pieces_;

  std::deque<Event> events_;
  std::size_t size_ = 0;
  Answer answer_;
  bool is_in_call_ = false;  // The answer's last call is not whole yet.
};

}  // namespace sedum
