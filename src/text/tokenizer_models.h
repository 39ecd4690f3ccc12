// Reads the model of a tokenizer.json: its vocabulary, and how words are spelled with it. These
// throw as the readers in tokenizer_stages.h do.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "text/table_writer.h"
#include "text/tokenizer_stages.h"

namespace sedum {

// A model's list of merges may have been cut out of its text, with a number left in its place. It
// is then in `merge_batches`, each of which is some of the list's items, with commas between them.
Status read_model(const SortedJson& model, std::span<const std::string_view> merge_batches,
                  TokenizerSpec& spec);

// Sets the spelling of token `id`. Fails if the id already has a different one.
Result<TokenSpec*> define_token(Token id, const std::string& spelling, TokenizerSpec& spec);

}  // namespace sedum
