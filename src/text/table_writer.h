// Lays a tokenizer out as tables, whatever file it was read from.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/token.h"
#include "text/pipeline.h"
#include "text/tables.h"

namespace sedum {

struct TokenSpec {
  std::string spelling;
  std::string piece;
  std::uint32_t flags = 0;  // Entry::flags
  bool added = false;
  double score = 0;

  // A vocabulary may skip ids.
  bool exists() const { return added || flags & tables::kInModel; }
};

struct MergeSpec {
  Token left;
  Token right;
  Token merged;
};

// Every id in it is an index into `tokens`.
struct TokenizerSpec {
  tables::Model model = tables::Model::kBpe;
  std::uint32_t flags = 0;  // Header::flags
  Token unknown = tables::kNoToken;
  std::vector<StepSpec> normalizer;
  std::vector<StepSpec> pre_tokenizer;
  std::vector<Token> prefix;
  std::vector<Token> suffix;
  std::vector<TokenSpec> tokens;
  std::vector<MergeSpec> merges;  // In order of rank.

  // As in tables::Lexicon.
  std::uint32_t longest_word = 0;
  std::string continuation;
  double unknown_score = 0;
};

Result<std::string> write_tables(const TokenizerSpec& spec);

}  // namespace sedum
