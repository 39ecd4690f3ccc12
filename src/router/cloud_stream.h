// An endpoint's server-sent events, turned into the library's own.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "router/cloud_request.h"
#include "tasks/event.h"

namespace sedum::router {

class CloudStream {
 public:
  struct Usage {
    std::size_t prompt_tokens = 0;
    std::size_t cached_tokens = 0;
    std::size_t completion_tokens = 0;
    std::size_t total_tokens = 0;  // Gemini counts its thinking only here.
  };

  explicit CloudStream(const CloudRequest& request) : request_(request) {}

  // Gives how many of the endpoint's events the bytes completed. An error is of kind kNetwork,
  // or kInvalidArgument if the endpoint blames the request.
  Result<std::size_t> read(std::string_view bytes);
  bool has_finish_reason() const { return !finish_reason_.empty(); }
  bool is_over() const { return is_over_; }
  // Gives out what was held back, and checks that it is an answer.
  Status finish();

  std::deque<Event>& events() { return events_; }
  // As the endpoint reports it, or else a guess.
  Usage usage() const;
  // `text`, `reasoning`, `tool_calls`, `finish_reason` and `usage`.
  Json summary() const;
  const std::string& model() const { return model_; }

 private:
  struct Text {
    std::string whole;
    std::string held;
  };
  struct Call {
    std::optional<std::int64_t> index;  // The endpoint's.
    std::string id;
    std::string name;
    Text arguments;
    std::string extra;  // JSON that the endpoint wants back with the call, as Gemini does.
  };

  Status read_data(std::string_view data);
  void read_choice(const Json& choice);
  void read_call(const Json& delta);
  void add_text(Event::Kind kind, Text& text, const std::string& settled);
  void add_arguments(std::size_t number, const std::string& settled, Json piece);

  const CloudRequest& request_;
  std::string line_;
  std::string data_;
  std::deque<Event> events_;
  Text text_;
  Text reasoning_;
  std::vector<Call> calls_;
  std::string finish_reason_;
  std::string model_;
  std::optional<Usage> usage_;
  std::size_t pieces_ = 0;
  bool is_over_ = false;
};

}  // namespace sedum::router
