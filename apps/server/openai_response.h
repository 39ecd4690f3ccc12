// The library's events, turned into OpenAI's chunks or its whole response.
#pragma once

#include <ctime>
#include <functional>
#include <optional>

#include "server/openai_request.h"
#include "server/resources.h"

namespace sedum::server {

class OpenAiResponse {
 public:
  using Send = std::function<void(const Json& chunk)>;

  // Without `send`, it gathers the whole.
  OpenAiResponse(const OpenAiRequest& request, const OpenModel& model, Send send);

  // Choices come one after another, each with its events up to the last.
  void start_choice(std::size_t index, const Model& model);
  // Says who gives the events that follow, as Reply::describe() does. It must precede the first
  // event of a choice, and the first after a restart.
  void set_origin(const ReplyOrigin& origin);
  void add(const Event& event);
  // Sends the usage if that was asked for, or returns the whole.
  ReservedText finish();

 private:
  struct Choice {
    std::size_t index = 0;
    std::string echo;
    std::vector<std::string> arguments;  // Of each call.
    std::vector<Logprobs> logprobs;      // Those that have not been sent.
    std::size_t text_offset = 0;
  };

  bool is_chat() const { return request_.endpoint == Endpoint::kChat; }
  Json envelope(Json choices) const;
  Json choice_with(Json content, const Json& finish_reason);
  void send(Json content);
  void send_output(Json content);
  void reserve_for(const Event& event);
  void add_call_delta(const ToolCallDelta& delta);
  void finish_choice(const Completion& done);
  Json message_for(const Completion& done) const;
  Json take_logprobs();

  MemoryReservation memory_;
  std::size_t needed_bytes_ = 0;
  std::size_t reserved_bytes_ = 0;
  const OpenAiRequest& request_;
  std::string local_model_;
  std::string model_;  // The one that is answering, which may be a cloud's.
  std::vector<Token> stop_tokens_;
  Send send_;
  Json route_to_send_;
  bool is_private_ = false;
  bool has_opened_ = false;  // The choice's first chunk has been sent.
  bool is_marked_ = false;   // The choice's message has its private mark.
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
