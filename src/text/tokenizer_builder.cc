#include "text/tokenizer_builder.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/json.h"
#include "text/table_writer.h"
#include "text/tokenizer_stages.h"
#include "text/whitespace.h"

namespace sedum {
namespace {

// The keys point into the parsed file.
using Vocabulary = std::unordered_map<std::string_view, Token>;

const std::string& string_of(const SortedJson& json) { return json.get_ref<const std::string&>(); }

Result<Token> look_up(const Vocabulary& vocabulary, std::string_view spelling) {
  const auto found = vocabulary.find(spelling);
  if (found != vocabulary.end()) return found->second;
  return fail(ErrorKind::kCorrupt, "{:?} is not in the vocabulary", spelling);
}

Result<TokenSpec*> claim(Token id, const std::string& spelling, TokenizerSpec& spec) {
  if (static_cast<std::size_t>(id) >= spec.tokens.size()) spec.tokens.resize(id + 1);
  TokenSpec& token = spec.tokens[id];
  if (token.exists() && token.spelling != spelling) {
    return fail(ErrorKind::kCorrupt, "{:?} and {:?} both have the id {}", token.spelling, spelling,
                id);
  }
  token.spelling = spelling;
  return &token;
}

Status check_model_options(const SortedJson& model) {
  // The oldest files name no type.
  const std::string type = model.value("type", model.contains("merges") ? "BPE" : "unnamed");
  if (type != "BPE") {
    return fail(ErrorKind::kUnsupported, "the type {:?} is not supported, only BPE", type);
  }
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const SortedJson& value = member(model, option);
    if (value.is_null() || value == 0 || (value.is_string() && string_of(value).empty())) continue;
    return fail(ErrorKind::kUnsupported, "the option {} is not supported", option);
  }
  return {};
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

Status read_model(const SortedJson& model, TokenizerSpec& spec) {
  if (model.is_null()) return fail(ErrorKind::kCorrupt, "it is missing");
  SEDUM_TRY(check_model_options(model));
  if (model.value("byte_fallback", false)) spec.flags |= tables::kByteFallback;
  if (model.value("fuse_unk", false)) spec.flags |= tables::kFuseUnknown;
  if (model.value("ignore_merges", false)) spec.flags |= tables::kIgnoreMerges;

  Vocabulary vocabulary;
  for (const auto& [spelling, number] : model.at("vocab").get_ref<const SortedJson::object_t&>()) {
    SEDUM_ASSIGN(const Token id, read_id(number));
    SEDUM_ASSIGN(TokenSpec * token, claim(id, spelling, spec));
    token->flags = tables::kInModel;
    vocabulary.emplace(spelling, id);
  }
  if (vocabulary.empty()) return fail(ErrorKind::kCorrupt, "the vocabulary is empty");

  for (const SortedJson& merge : model.at("merges").get_ref<const SortedJson::array_t&>()) {
    if (merge.is_string() && string_of(merge).starts_with("#version")) continue;
    const Result<MergeSpec> read = read_merge(merge, vocabulary);
    if (!read.ok()) return about(formatted("merge {}", spec.merges.size()), read.error());
    spec.merges.push_back(*read);
  }

  // Some byte-level files name an unknown token that they neither have nor need.
  if (const SortedJson& unknown = member(model, "unk_token"); !unknown.is_null()) {
    if (const auto id = look_up(vocabulary, string_of(unknown)); id.ok()) spec.unknown = *id;
  }
  return {};
}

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
    SEDUM_ASSIGN(TokenSpec * token, claim(id, spelling, spec));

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
  SortedJson file;
  try {
    file = SortedJson::parse(text);
  } catch (const SortedJson::exception& exception) {
    return about("not valid JSON", malformed(exception));
  }

  using Reader = Status (*)(const SortedJson&, TokenizerSpec&);
  const std::pair<const char*, Reader> readers[] = {
      {"model", read_model},
      {"added_tokens", read_added_tokens},
      {"normalizer", read_normalizer},
      {"pre_tokenizer", read_pre_tokenizer},
      {"post_processor", read_post_processor},
      {"decoder", read_decoder},
  };
  TokenizerSpec spec;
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
  return write_tables(spec);
}

}  // namespace sedum
