// A request for a reply, checked. Every key is either honoured or refused.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "chat/sampler.h"
#include "constraints/answer_check.h"
#include "constraints/rules.h"
#include "platform/reservation.h"
#include "runtime/model.h"
#include "runtime/private_replies.h"

namespace sedum {

struct Request {
  Reservation room;  // For the prompt, as text and as tokens.
  std::string text;  // The prompt, after any chat template.
  std::vector<Token> tokens;
  // Set in place of the tokens if the prompt is so far past the context that it was not tokenized.
  std::size_t estimated_tokens = 0;
  std::vector<PlacedTile> tiles;
  bool is_chat = false;
  std::size_t system_tokens = 0;       // How many would stay whatever the user said.
  std::vector<std::size_t> landmarks;  // Lengths at which a later prompt is likely to differ.
  bool may_drop_turns = false;
  std::size_t asked_context = 0;  // These two are as in PromptOptions.
  bool may_pass_context = false;
  std::size_t dropped_messages = 0;

  Rules rules;
  AnswerCheck answer_check;
  Sampling sampling;
  std::vector<Scored> logit_bias;
  std::uint64_t seed = 0;
  std::size_t max_tokens = std::numeric_limits<std::size_t>::max();
  std::vector<std::string> stop;
  bool ignore_eos = false;
  bool speculate = true;
  bool needs_cloud = false;
  bool is_private = false;
  std::string cache_key;
  std::optional<std::size_t> top_logprobs;  // Set if log-probabilities are wanted.

  std::size_t length() const { return tokens.size() + estimated_tokens; }
};

// Clears the request's tokens. If `texts`, which its prompt will hold, are far past the context, it
// sets `estimated_tokens`, and the prompt is not to be made.
Result<bool> is_far_too_long(const std::vector<std::string_view>& texts, const Model& model,
                             std::size_t context, Request& request);

struct PromptOptions {
  // The context that there would be without a memory ceiling, which must not change the prompt.
  // Zero means that it is the same.
  std::size_t asked_context = 0;
  // Whether a prompt that is far longer than the context is still rendered and tokenized whole.
  bool may_pass_context = false;
};

Result<Request> parse_request(std::string_view json, const Model& model, std::size_t context,
                              const PrivateReplies& earlier, PromptOptions options = {});

}  // namespace sedum
