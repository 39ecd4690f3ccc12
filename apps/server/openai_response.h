// The library's events, turned into OpenAI's chunks or its whole response.
#pragma once

#include <ctime>
#include <functional>
#include <optional>

#include "server/model_shelf.h"
#include "server/openai_request.h"

namespace sedum::server {

class OpenAiResponse {
 public:
  using Send = std::function<void(const Json& chunk)>;

  // Without `send`, it gathers the whole.
  OpenAiResponse(const OpenAiRequest& request, const OpenModel& model, Send send);

  // Choices come one after another, each with its events up to the last.
  void start_choice(std::size_t index);
  void add(const Event& event);
  // Sends the usage if that was asked for, or returns the whole.
  Json finish();

 private:
  struct Choice {
    std::size_t index = 0;
    std::string echo;
    std::vector<std::string> arguments;  // Of each call.
    Json logprobs = Json::array();       // Those that have not been sent.
    std::size_t text_offset = 0;
  };

  bool is_chat() const { return request_.endpoint == Endpoint::kChat; }
  Json envelope(Json choices) const;
  Json choice_with(Json content, const Json& finish_reason);
  void send(Json content);
  void add_call_piece(const Json& piece);
  void finish_choice(const Json& done);
  Json message_for(const Json& done) const;
  Json take_logprobs();

  const OpenAiRequest& request_;
  const OpenModel& model_;
  Send send_;
  std::string id_;
  std::time_t created_ = std::time(nullptr);
  Choice choice_;
  Json choices_ = Json::array();
  Json extras_;  // Sedum's own figures, of the last choice.
  std::size_t prompt_tokens_ = 0;
  std::size_t cached_tokens_ = 0;
  std::size_t completion_tokens_ = 0;
};

}  // namespace sedum::server
