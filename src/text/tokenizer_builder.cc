#include "text/tokenizer_builder.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/ascii.h"
#include "base/build.h"
#include "base/utf8.h"
#include "platform/memory_budget.h"
#include "platform/memory_use.h"
#include "text/json_member.h"
#include "text/table_writer.h"
#include "text/tokenizer_stages.h"
#include "text/tokenizer_survey.h"

namespace sedum {
namespace {

// Sets the spelling of token `id`. Fails if the id already has a different one.
Result<TokenSpec*> define_token(Token id, const std::string& spelling, TokenizerSpec& spec) {
  if (static_cast<std::size_t>(id) >= spec.tokens.size()) spec.tokens.resize(id + 1);
  TokenSpec& token = spec.tokens[id];
  if (token.exists() && token.spelling != spelling) {
    return fail(ErrorKind::kCorrupt, "{:?} and {:?} both have the id {}", token.spelling, spelling,
                id);
  }
  token.spelling = spelling;
  return &token;
}

// The keys point into the parsed file.
using Vocabulary = std::unordered_map<std::string_view, Token>;

Result<Token> look_up(const Vocabulary& vocabulary, std::string_view spelling) {
  const auto found = vocabulary.find(spelling);
  if (found != vocabulary.end()) return found->second;
  return fail(ErrorKind::kCorrupt, "{:?} is not in the vocabulary", spelling);
}

Result<Vocabulary> read_vocabulary(const SortedJson& model, TokenizerSpec& spec) {
  Vocabulary vocabulary;
  for (const auto& [spelling, number] : model.at("vocab").get_ref<const SortedJson::object_t&>()) {
    SEDUM_ASSIGN(const Token id, read_id(number));
    SEDUM_ASSIGN(TokenSpec * token, define_token(id, spelling, spec));
    token->flags = tables::kInModel;
    vocabulary.emplace(spelling, id);
  }
  return vocabulary;
}

// A merge is a pair of strings or, in older files, one string with a space between the two.
Result<MergeSpec> read_merge(const SortedJson& merge, const Vocabulary& vocabulary) {
  std::string left;
  std::string right;
  if (merge.is_array() && merge.size() == 2) {
    left = string_of(merge[0]);
    right = string_of(merge[1]);
  } else {
    const std::string& both = string_of(merge);
    const std::size_t space = both.find(' ');
    if (space == std::string::npos) return fail(ErrorKind::kCorrupt, "{:?} is not a pair", both);
    left = both.substr(0, space);
    right = both.substr(space + 1);
  }
  MergeSpec result{};
  SEDUM_ASSIGN(result.left, look_up(vocabulary, left));
  SEDUM_ASSIGN(result.right, look_up(vocabulary, right));
  SEDUM_ASSIGN(result.merged, look_up(vocabulary, left + right));
  return result;
}

Status read_merges(const SortedJson& list, const Vocabulary& vocabulary, TokenizerSpec& spec) {
  for (const SortedJson& merge : list.get_ref<const SortedJson::array_t&>()) {
    if (merge.is_string() && string_of(merge).starts_with("#version")) continue;
    const Result<MergeSpec> read = read_merge(merge, vocabulary);
    if (!read.ok()) return about(formatted("merge {}", spec.merges.size()), read.error());
    spec.merges.push_back(*read);
  }
  return {};
}

Status read_bpe(const SortedJson& model, std::span<const std::string_view> merge_batches,
                TokenizerSpec& spec) {
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const SortedJson& value = member(model, option);
    if (value.is_null() || value == 0 || (value.is_string() && string_of(value).empty())) continue;
    return fail(ErrorKind::kUnsupported, "the option {} is not supported", option);
  }
  if (model.value("fuse_unk", false)) spec.flags |= tables::kFuseUnknown;
  if (model.value("ignore_merges", false)) spec.flags |= tables::kIgnoreMerges;

  SEDUM_ASSIGN(const Vocabulary vocabulary, read_vocabulary(model, spec));
  if (const SortedJson& merges = model.at("merges"); merges.is_array() || merge_batches.empty()) {
    SEDUM_TRY(read_merges(merges, vocabulary, spec));
  } else {
    for (const std::string_view batch : merge_batches) {
      const std::string list = formatted("[{}]", batch);
      SEDUM_TRY(read_merges(SortedJson::parse(std::string_view(list)), vocabulary, spec));
    }
  }

  // Some byte-level files name an unknown token that they neither have nor need.
  if (const SortedJson& unknown = member(model, "unk_token"); !unknown.is_null()) {
    if (const auto id = look_up(vocabulary, string_of(unknown)); id.ok()) spec.unknown = *id;
  }
  return {};
}

[[maybe_unused]] Status read_word_piece(const SortedJson& model, TokenizerSpec& spec) {
  spec.model = tables::Model::kWordPiece;
  SEDUM_ASSIGN(const Vocabulary vocabulary, read_vocabulary(model, spec));
  SEDUM_ASSIGN(spec.unknown, look_up(vocabulary, string_of(model.at("unk_token"))));
  spec.continuation = string_of(model.at("continuing_subword_prefix"));
  spec.longest_word =
      std::min<std::uint64_t>(model.at("max_input_chars_per_word").get<std::uint64_t>(),
                              std::numeric_limits<std::uint32_t>::max());
  return {};
}

[[maybe_unused]] Status read_unigram(const SortedJson& model, TokenizerSpec& spec) {
  spec.model = tables::Model::kUnigram;
  Vocabulary vocabulary;
  for (const SortedJson& pair : model.at("vocab").get_ref<const SortedJson::array_t&>()) {
    SEDUM_ASSIGN(const Token id, read_id(spec.tokens.size()));
    const std::string& spelling = string_of(pair.at(0));
    // A spelling that is listed twice has its later id in `tokenizers`.
    const auto [known, is_new] = vocabulary.emplace(spelling, id);
    if (!is_new) spec.tokens[std::exchange(known->second, id)].flags = 0;
    spec.tokens.push_back({.spelling = spelling, .flags = tables::kInModel, .score = pair.at(1)});
  }

  constexpr double kUnknownPenalty = 10;
  spec.unknown_score = std::ranges::min_element(spec.tokens, {}, &TokenSpec::score)->score;
  spec.unknown_score -= kUnknownPenalty;
  if (const SortedJson& unknown = member(model, "unk_id"); !unknown.is_null()) {
    SEDUM_ASSIGN(spec.unknown, read_known_id(unknown, spec));
  }
  return {};
}

// The oldest files name no type.
std::string model_type(const SortedJson& model) {
  if (model.contains("type")) return string_of(model["type"]);
  if (model.contains("merges")) return "BPE";
  if (model.contains("max_input_chars_per_word")) return "WordPiece";
  return model.contains("unk_id") ? "Unigram" : "unnamed";
}

// A model's list of merges may have been cut out of its text, with a number left in its place. It
// is then in `merge_batches`, each of which is some of the list's items, with commas between them.
Status read_model(const SortedJson& model, std::span<const std::string_view> merge_batches,
                  TokenizerSpec& spec) {
  if (model.is_null()) return fail(ErrorKind::kCorrupt, "it is missing");
  if (model.at("vocab").empty()) return fail(ErrorKind::kCorrupt, "the vocabulary is empty");
  if (model.value("byte_fallback", false)) spec.flags |= tables::kByteFallback;

  const std::string type = model_type(model);
  if (type == "BPE") return read_bpe(model, merge_batches, spec);
  if constexpr (kHasEmbeddings) {
    if (type == "WordPiece") return read_word_piece(model, spec);
    if (type == "Unigram") return read_unigram(model, spec);
  }
  return unsupported_type(type);
}

// Runs of spaces are added tokens in some vocabularies, where SentencePiece spells them "▁▁".
bool is_blank(std::string_view spelling) {
  constexpr std::string_view kMetaspace = "▁";
  while (spelling.starts_with(kMetaspace)) spelling.remove_prefix(kMetaspace.size());
  return leading_whitespace(spelling) == spelling.size();
}

// Some vocabularies add ordinary words, as LFM2's adds "python". A message must spell those with
// their tokens, as the model's training text did.
bool is_word(std::string_view spelling) { return std::ranges::all_of(spelling, is_alphanumeric); }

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
    if (special || (!is_blank(spelling) && !is_word(spelling))) token->flags |= tables::kMarkup;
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
