// Reads the stages that tokenizer.json puts around its model. A member that is missing or has the
// wrong type throws nlohmann's exception, which build_tokenizer_tables turns into an error.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "base/result.h"
#include "base/token.h"
#include "text/table_writer.h"

namespace sedum {

const std::string& string_of(const SortedJson& json);

Result<Token> read_id(const SortedJson& number);
Result<Token> read_known_id(const SortedJson& number, const TokenizerSpec& spec);

Error unsupported_type(std::string_view type);

Status read_normalizer(const SortedJson& stage, TokenizerSpec& spec);
Status read_pre_tokenizer(const SortedJson& stage, TokenizerSpec& spec);
// These two need the tokens. The decoder runs now, once for each of them, to give its piece.
Status read_post_processor(const SortedJson& stage, TokenizerSpec& spec);
Status read_decoder(const SortedJson& stage, TokenizerSpec& spec);

}  // namespace sedum
