// A request for a reply, checked. Every key is either honoured or refused.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "runtime/model.h"

namespace sedum {

struct Request {
  std::string text;  // The prompt, after any chat template.
  std::vector<Token> tokens;
  bool is_chat = false;

  Sampling sampling;
  std::uint64_t seed = 0;
  std::size_t max_tokens = std::numeric_limits<std::size_t>::max();
  std::vector<std::string> stop;
  bool ignore_eos = false;
  bool speculate = true;
  std::optional<std::size_t> top_logprobs;  // Set if log-probabilities are wanted.
};

Result<Request> parse_request(std::string_view json, const Model& model);

}  // namespace sedum
