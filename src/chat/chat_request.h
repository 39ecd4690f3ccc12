// A request for a reply, as types. It is read once, at the C ABI, and then never changes.
//
// Reading checks all that needs no template, grammar or tokenizer, so an error there means that the
// request is malformed. Whatever fails later means only that this model cannot take it, and a
// router may then give the same object to the cloud. The device goes on like this:
//
//   openai.h            JSON text         ->  ChatRequest
//   prepared_request.h  ChatRequest       ->  tokens and compiled grammars
//   request_fit.h       PreparedRequest   ->  a refusal, if the context or the ceiling is too small
//   reply.h             PreparedRequest   ->  events
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "chat/sampler.h"
#include "constraints/answer.h"
#include "platform/reservation.h"
#include "runtime/private_replies.h"
#include "runtime/route.h"

namespace sedum {

// What can be seen of a request's size without parsing it, and so even when that is refused.
struct RequestSize {
  std::uint64_t parsing_bytes = 0;  // The most memory that parsing holds at once.
  std::size_t longest_text = 0;     // In bytes. Neither this nor the next counts images.
  std::size_t text_bytes = 0;
  std::size_t values = 0;    // Of JSON.
  std::size_t grammars = 0;  // One for each tool, and one for a format.
  std::size_t grammar_text_bytes = 0;
  std::string sample;  // A little of the text, by which to estimate its tokens.
};

struct GenerationOptions {
  static constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

  Sampling sampling;  // The model's own, but for what the request gives.
  std::vector<Scored> logit_bias;
  std::uint64_t seed = 0;
  std::size_t max_tokens = kNoLimit;
  std::vector<std::string> stop;
  bool ignore_eos = false;
  bool speculate = true;
  std::optional<std::size_t> top_logprobs;  // Set if log-probabilities are wanted.
  std::string cache_key;
  std::string adapter;  // Its name, or empty.
};

struct ChatRequest {
  Reservation memory;  // For all that it holds.
  RequestSize size;
  std::chrono::steady_clock::time_point received;

  // It has either messages or a raw prompt, which is text or tokens.
  std::vector<Message> messages;
  std::optional<std::string> prompt_text;
  std::vector<Token> prompt_tokens;

  SharedJson template_variables;  // An object, or a null pointer.
  bool may_drop_turns = false;
  bool may_continue = true;
  AnswerSpec answer;
  GenerationOptions options;

  RoutePolicy route = RoutePolicy::kAuto;
  bool may_restart = false;
  bool shows_sent = false;
  bool has_private_mark = false;  // The request's own. Its messages may have others.
  // The options as the app wrote them. A cloud has its own defaults, so it is sent only these.
  SharedJson given_options;

  // Whether the reply goes on from the assistant's last words. One that has a format, or must be a
  // call, is a new turn, since its grammar starts at the beginning.
  bool continues_last_message() const;

  // Whether it must stay on the device: it or any of its messages is marked, or it holds one of the
  // `earlier` replies. Messages have marks so that privacy travels with the conversation, since a
  // mark on one request alone would be gone on the next turn.
  bool is_private(const PrivateReplies& earlier) const;
};

}  // namespace sedum
