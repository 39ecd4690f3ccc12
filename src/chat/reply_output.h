// A reply's events, and the whole that they add up to.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/json.h"
#include "chat/event.h"
#include "constraints/answer_reader.h"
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
  bool is_in_call() const { return !calls_.empty() && !calls_.back().is_finished; }

  // Gives out what was held back, and returns `text`, `reasoning` and `tool_calls`.
  Json finish();

  std::deque<Event>& events() { return events_; }

 private:
  struct Call {
    std::string id;
    std::string name;
    std::string arguments;
    bool is_finished = false;
  };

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
  std::string text_;
  std::string reasoning_;
  std::vector<Call> calls_;
};

}  // namespace sedum
