// What a model file says about its model beyond config.json: a small JSON object, so that it can
// grow.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/token.h"

namespace sedum {

// The defaults are greedy decoding with no penalties.
struct Sampling {
  float temperature = 0;
  std::size_t top_k = 0;  // Zero keeps all.
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;

  // Takes `value` if `key` names a member, and says whether it did. A value out of range is
  // refused.
  Result<bool> set(std::string_view key, const Json& value);
  Json to_json() const;
};

struct Settings {
  std::string quant;
  std::vector<std::string> caches;  // The precision of each attention layer's KV cache.
  std::vector<Token> stop_tokens;
  Sampling sampling;
  std::vector<std::pair<std::string, std::string>> template_variables;  // bos_token and its like.
  std::string reasoning_open;  // Both are empty for a model that does not reason.
  std::string reasoning_close;
  std::vector<Token> suppressed;        // Whisper's suppress_tokens.
  std::vector<Token> suppressed_first;  // Whisper's begin_suppress_tokens.
  // Whisper's, as a layer and a head: those of its cross-attention that follow the speech.
  std::vector<std::pair<std::size_t, std::size_t>> alignment_heads;

  static Result<Settings> parse(std::string_view text);
  std::string dump() const;
};

}  // namespace sedum
