#include "text/tokenizer_builder.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/json.h"
#include "platform/memory_budget.h"
#include "platform/memory_use.h"
#include "text/table_writer.h"
#include "text/tokenizer_models.h"
#include "text/tokenizer_stages.h"
#include "text/tokenizer_survey.h"
#include "text/whitespace.h"

namespace sedum {
namespace {

// Runs of spaces are added tokens in some vocabularies, where SentencePiece spells them "▁▁".
bool is_blank(std::string_view spelling) {
  constexpr std::string_view kMetaspace = "▁";
  while (spelling.starts_with(kMetaspace)) spelling.remove_prefix(kMetaspace.size());
  return leading_whitespace(spelling) == spelling.size();
}

Status read_added_tokens(const SortedJson& list, TokenizerSpec& spec) {
  std::unordered_map<std::string, Token> ids;
  for (std::size_t id = 0; id < spec.tokens.size(); ++id) {
    if (spec.tokens[id].exists()) ids.emplace(spec.tokens[id].spelling, static_cast<Token>(id));
  }
  for (const SortedJson& added : list) {
    const std::string& spelling = string_of(added.at("content"));
    if (spelling.empty()) continue;
    if (added.value("single_word", false)) {
      return fail(ErrorKind::kUnsupported, "the option single_word, on {:?}, is not supported",
                  spelling);
    }
    // As in `tokenizers`, a spelling that already has an id keeps it.
    SEDUM_ASSIGN(const Token declared, read_id(added.at("id")));
    const Token id = ids.emplace(spelling, declared).first->second;
    SEDUM_ASSIGN(TokenSpec * token, define_token(id, spelling, spec));

    const bool special = added.value("special", false);
    token->added = true;
    if (special) token->flags |= tables::kControl;
    if (special || !is_blank(spelling)) token->flags |= tables::kMarkup;
    if (added.value("normalized", !special)) token->flags |= tables::kNormalized;
    if (added.value("lstrip", false)) token->flags |= tables::kStripsLeft;
    if (added.value("rstrip", false)) token->flags |= tables::kStripsRight;
  }
  return {};
}

// The library's messages read "[json.exception.ID] what; last read: 'any amount of input'".
Error malformed(const SortedJson::exception& exception) {
  std::string_view what = exception.what();
  what.remove_prefix(what.find(' ') + 1);
  return fail(ErrorKind::kCorrupt, "{}", what.substr(0, what.find("; last read")));
}

// Truncation and padding are not read: they record how the file's author last made a batch, and
// Transformers also sets them anew for each call.
Result<TokenizerSpec> read_tokenizer(std::string_view text) {
  if (const Status depth = check_json_depth(text); !depth.ok()) {
    return Error{ErrorKind::kCorrupt, depth.error().message};
  }
  TokenizerSurvey survey;
  survey.add(text);
  const std::vector<std::size_t> cuts = survey.merge_cuts();
  std::vector<std::string_view> merges;
  for (std::size_t index = 1; index < cuts.size(); ++index)
    merges.push_back(text.substr(cuts[index - 1] + 1, cuts[index] - cuts[index - 1] - 1));

  SortedJson file;
  try {
    if (cuts.empty()) {
      file = SortedJson::parse(text);
    } else {
      std::string rest(text.substr(0, cuts.front()));
      rest.append("0").append(text.substr(cuts.back() + 1));
      file = SortedJson::parse(std::string_view(rest));
    }
  } catch (const SortedJson::exception& exception) {
    return about("not valid JSON", malformed(exception));
  }

  using Reader = std::function<Status(const SortedJson&, TokenizerSpec&)>;
  const std::pair<const char*, Reader> readers[] = {
      {"model", [&](const SortedJson& model,
                    TokenizerSpec& spec) { return read_model(model, merges, spec); }},
      {"added_tokens", read_added_tokens},
      {"normalizer", read_normalizer},
      {"pre_tokenizer", read_pre_tokenizer},
      {"post_processor", read_post_processor},
      {"decoder", read_decoder},
  };
  TokenizerSpec spec;
  spec.tokens.reserve(std::min<std::size_t>(survey.size().tokens, tables::kMaxTokens));
  spec.merges.reserve(survey.size().merges);
  for (const auto& [key, read] : readers) {
    try {
      const Status status = read(member(file, key), spec);
      if (!status.ok()) return about(key, status.error());
    } catch (const SortedJson::exception& exception) {
      return about(key, malformed(exception));
    }
  }
  return spec;
}

}  // namespace

Result<std::string> build_tokenizer_tables(std::string_view tokenizer_json) {
  SEDUM_ASSIGN(const TokenizerSpec spec, read_tokenizer(tokenizer_json));
  if (MemoryBudget::shared().ceiling() != 0) return_freed_memory();
  return write_tables(spec);
}

}  // namespace sedum
