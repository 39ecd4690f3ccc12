// The library's events, turned into a response. This keeps what every dialect needs of them, and
// accounts for the memory. Each dialect derives from it to give them their shapes.
#pragma once

#include <ctime>
#include <functional>
#include <optional>

#include "server/completion_request.h"
#include "server/resources.h"

namespace sedum::server {

// A server-sent event that is named for its `type`.
std::string named_event(const Json& event);

class ResponseWriter {
 public:
  using Write = std::function<void(const std::string& text)>;

  struct Setting {
    const CompletionRequest& request;
    const OpenModel& model;
    Write write;  // Without it, the response is gathered whole.
  };

  explicit ResponseWriter(const Setting& setting);
  ResponseWriter(const ResponseWriter&) = delete;
  ResponseWriter& operator=(const ResponseWriter&) = delete;
  virtual ~ResponseWriter() = default;

  // Choices come one after another, each with its events up to the last.
  void start_choice(std::size_t index, const Model& model);
  // Says who gives the events that follow, as Reply::describe() does. It must precede the first
  // event of a choice, and the first after a restart.
  void set_origin(const ReplyOrigin& origin);
  void add(const Event& event);
  // The whole response, or the text that ends its stream.
  ReservedText finish();
  // The text that ends its stream instead.
  virtual std::string failure(const ApiError& error) = 0;

 protected:
  virtual void open_choice() {}
  virtual void add_text(std::string_view text) = 0;
  virtual void add_reasoning(std::string_view text) = 0;
  // Each call is whole before the next starts, unless the dialect can mix them as a cloud may.
  virtual void add_call(const ToolCallDelta& delta) = 0;
  virtual bool can_mix_calls() const { return false; }
  // All that was added to the choice is void. Only OpenAI's chat can say so in a stream.
  virtual void restart(const Json& /*why*/) {}
  virtual void close_choice(const Completion& done) = 0;
  virtual std::string last_text() = 0;

  bool streams() const { return static_cast<bool>(write_); }
  // Those that have not been taken yet, as a list in the shape that all dialects share.
  Json take_logprobs();

  const CompletionRequest& request_;
  Write write_;
  std::string id_ = random_id();
  std::time_t created_ = std::time(nullptr);
  std::string model_;  // The one that is answering, which may be a cloud's.
  Json origin_;        // Who that is, until a chunk has said so.
  bool is_private_ = false;
  TokenUsage usage_;  // Of all the choices.
  Json extras_;       // Sedum's own figures, of the last choice.

  // Of the present choice.
  std::size_t choice_ = 0;
  std::string echo_;
  std::vector<std::string> arguments_;  // Of each call, as they were written.
  std::vector<Logprobs> logprobs_;

 private:
  void reserve_for(const Event& event);
  void add_held_calls(const Completion& done);
  void count(const Completion& done);

  MemoryReservation memory_;
  std::size_t needed_bytes_ = 0;
  std::size_t reserved_bytes_ = 0;
  std::string local_model_;
  std::vector<Token> stop_tokens_;
  bool has_opened_ = false;
  bool holds_calls_ = false;
};

}  // namespace sedum::server
