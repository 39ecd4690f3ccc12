#include "checkpoint/gguf_tokenizer.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "nn/config.h"
#include "platform/reservation.h"

namespace sedum {
namespace {

enum TokenType : std::uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

constexpr std::size_t kMaxPieceBytes = 1024;
constexpr std::size_t kMaxMergeBytes = 48 << 20;  // Gemma's take about a quarter of this.

// The memory of one merge and of one added token as JSON, with their text. No known vocabulary has
// more of either than the `usual` counts below.
constexpr std::size_t kScoredMergeBytes = 256;
constexpr std::size_t kAddedTokenBytes = 1024;
std::size_t usual_scored_merges(std::size_t tokens) { return 3 * tokens; }
std::size_t usual_added_tokens(std::size_t tokens) { return tokens / 32 + 1024; }

// Keeps `room` ahead of the items that are past the usual count, a mebibyte at a time.
Status reserve_past_usual(Reservation& room, std::size_t count, std::size_t usual,
                          std::size_t item_bytes) {
  return room.grow_to(round_up((count - std::min(count, usual)) * item_bytes, 1 << 20));
}

// A GGUF file only names its pre-tokenizer. These are the patterns from those models' tokenizers.
#define SEDUM_SUFFIXES R"((?i:'s|'t|'re|'ve|'m|'ll|'d))"
#define SEDUM_LEAD R"([^\r\n\p{L}\p{N}]?)"
#define SEDUM_UPPER R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])"
#define SEDUM_LOWER R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])"
#define SEDUM_SPACES R"(|\s*[\r\n]+|\s+(?!\S)|\s+)"
constexpr std::string_view kLlama3Words =
    SEDUM_SUFFIXES "|" SEDUM_LEAD R"(\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*)" SEDUM_SPACES;
constexpr std::string_view kQwen2Words =
    SEDUM_SUFFIXES "|" SEDUM_LEAD R"(\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*)" SEDUM_SPACES;
constexpr std::string_view kQwen35Words = SEDUM_SUFFIXES
    "|" SEDUM_LEAD R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" SEDUM_SPACES;
constexpr std::string_view kMiniCpm5Words =
    SEDUM_SUFFIXES "|" SEDUM_LEAD R"(\p{L}+|\p{N}+| ?[^\s\p{L}\p{N}]+[\r\n]*)" SEDUM_SPACES;
constexpr std::string_view kGpt4oWords =
    SEDUM_LEAD SEDUM_UPPER "*" SEDUM_LOWER "+" SEDUM_SUFFIXES "?|"  //
    SEDUM_LEAD SEDUM_UPPER "+" SEDUM_LOWER "*" SEDUM_SUFFIXES
                           "?|"  //
                           R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*)" SEDUM_SPACES;
constexpr std::string_view kTekkenWords =
    SEDUM_LEAD SEDUM_UPPER "*" SEDUM_LOWER "+|" SEDUM_LEAD SEDUM_UPPER "+" SEDUM_LOWER
                           "*|"  //
                           R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*)" SEDUM_SPACES;

struct PreTokenizer {
  std::string_view name;
  // Text is split by each of these two in turn. Both are optional.
  std::string_view digits;
  std::string_view pattern;
  bool then_as_gpt2 = false;
  bool composes = false;  // Text is put in NFC first.
  bool ignores_merges = false;
  bool adds_bos = false;  // Unless the file says.
};

constexpr PreTokenizer kPreTokenizers[] = {
    {.name = "gpt-2", .then_as_gpt2 = true},
    {.name = "granite-docling", .then_as_gpt2 = true},
    {.name = "smollm", .digits = R"(\p{N})", .then_as_gpt2 = true},
    {.name = "refact", .digits = R"(\p{N})", .then_as_gpt2 = true},
    {.name = "dbrx", .pattern = kLlama3Words},
    {.name = "smaug-bpe", .pattern = kLlama3Words, .ignores_merges = true},
    {.name = "falcon3", .pattern = kLlama3Words, .ignores_merges = true, .adds_bos = true},
    {.name = "minicpm5",
     .digits = R"(\p{N}{1,3})",
     .pattern = kMiniCpm5Words,
     .ignores_merges = true},
    {.name = "llama-bpe", .pattern = kLlama3Words, .ignores_merges = true, .adds_bos = true},
    {.name = "llama3", .pattern = kLlama3Words, .ignores_merges = true, .adds_bos = true},
    {.name = "lfm2", .pattern = kLlama3Words, .ignores_merges = true, .adds_bos = true},
    {.name = "qwen2", .pattern = kQwen2Words, .composes = true},
    {.name = "deepseek-r1-qwen", .pattern = kQwen2Words, .composes = true},
    {.name = "qwen35", .pattern = kQwen35Words, .composes = true},
    {.name = "gpt-4o", .pattern = kGpt4oWords},
    {.name = "pixtral", .pattern = kTekkenWords, .ignores_merges = true, .adds_bos = true},
    {.name = "tekken", .pattern = kTekkenWords, .ignores_merges = true, .adds_bos = true},
};

const Json& entry(const Json& metadata, std::string_view name) {
  static const Json kAbsent;
  const auto found = metadata.find(formatted("tokenizer.ggml.{}", name));
  return found == metadata.end() ? kAbsent : *found;
}

// Null unless the file names such a token, and has it.
const Json* special_token(const Json& metadata, std::string_view role) {
  const Json& id = entry(metadata, formatted("{}_token_id", role));
  const Json& tokens = entry(metadata, "tokens");
  return id.is_number_unsigned() && id < tokens.size() ? &tokens[id.get<std::size_t>()] : nullptr;
}

// A file names one token that ends a reply, where a chat model often has a second.
bool ends_a_reply(std::string_view token) {
  constexpr std::string_view kEndings[] = {
      "<|im_end|>", "<|eot_id|>", "<|eom_id|>",       "<|end|>",       "<end_of_turn>",
      "<turn|>",    "<eos>",      "<|tool_response>", "<|endoftext|>", "<|end_of_text|>"};
  return std::ranges::count(kEndings, token) > 0;
}

// Some files give the markers of a turn as ordinary tokens.
Json type_of(const Json& types, std::size_t id, std::string_view token) {
  const Json stated = types.is_array() && id < types.size() ? types[id] : Json(kNormal);
  return stated == kNormal && (ends_a_reply(token) || token == "<start_of_turn>") ? Json(kControl)
                                                                                  : stated;
}

// SentencePiece joins whichever neighbours make the piece of the highest score. So every way of
// cutting a piece in two is a merge, in that order.
Result<SortedJson> merges_by_score(const Json& metadata, const std::vector<std::string>& tokens,
                                   Reservation& room) {
  const Json& scores = entry(metadata, "scores");
  const Json& types = entry(metadata, "token_type");
  const auto is_score = [](const Json& score) {
    return score.is_number() && std::isfinite(score.get<double>());
  };
  if (!scores.is_array() || scores.size() != tokens.size() ||
      !std::ranges::all_of(scores, is_score)) {
    return fail(ErrorKind::kCorrupt, "its tokenizer lacks a score for each token");
  }
  std::unordered_map<std::string_view, std::size_t> ids;
  std::vector<std::size_t> order;
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    const Json type = type_of(types, id, tokens[id]);
    if (type != kNormal && type != kUserDefined) continue;
    if (ids.emplace(tokens[id], id).second) order.push_back(id);
  }
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t id) { return scores[id].get<double>(); });

  SortedJson merges = SortedJson::array();
  std::size_t bytes = 0;
  for (const std::size_t id : order) {
    const std::string_view piece = tokens[id];
    for (std::size_t cut = 1; cut < piece.size(); ++cut) {
      if (!ids.contains(piece.substr(0, cut)) || !ids.contains(piece.substr(cut))) continue;
      bytes += piece.size() + sizeof(SortedJson);
      if (bytes > kMaxMergeBytes)
        return fail(ErrorKind::kUnsupported, "its tokenizer has too many merges");
      SEDUM_TRY(reserve_past_usual(room, merges.size(), usual_scored_merges(tokens.size()),
                                   kScoredMergeBytes));
      merges.push_back(SortedJson::array({piece.substr(0, cut), piece.substr(cut)}));
    }
  }
  return merges;
}

Status add_vocabulary(const Json& metadata, const std::vector<std::string>& tokens, bool strips,
                      SortedJson& file, Reservation& room) {
  const Json& types = entry(metadata, "token_type");
  SortedJson& vocabulary = file["model"]["vocab"] = SortedJson::object();
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    const Json type = type_of(types, id, tokens[id]);
    const std::string& token = tokens[id];
    if (token.empty() || !vocabulary.emplace(token, id).second) continue;
    if (type != kControl && type != kUnknown && type != kUserDefined) continue;
    const bool is_boundary = token == "<s>" || token == "<unk>" || token == "<|endoftext|>";
    SEDUM_TRY(reserve_past_usual(room, file["added_tokens"].size(),
                                 usual_added_tokens(tokens.size()), kAddedTokenBytes));
    file["added_tokens"].push_back({{"id", id},
                                    {"content", token},
                                    {"special", type != kUserDefined},
                                    {"normalized", false},
                                    {"rstrip", strips && !is_boundary}});
  }
  return {};
}

void use_byte_level(const PreTokenizer& pre_tokenizer, SortedJson& file) {
  SortedJson stages = SortedJson::array();
  for (const std::string_view pattern : {pre_tokenizer.digits, pre_tokenizer.pattern}) {
    if (pattern.empty()) continue;
    stages.push_back({{"type", "Split"},
                      {"pattern", {{"Regex", pattern}}},
                      {"behavior", "Isolated"},
                      {"invert", false}});
  }
  stages.push_back({{"type", "ByteLevel"},
                    {"add_prefix_space", false},
                    {"use_regex", pre_tokenizer.then_as_gpt2}});
  file["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", stages}};
  file["decoder"] = {{"type", "ByteLevel"}};
  if (pre_tokenizer.composes) file["normalizer"] = {{"type", "NFC"}};
  file["model"]["ignore_merges"] = pre_tokenizer.ignores_merges;
}

void use_sentencepiece(bool adds_space, SortedJson& file) {
  file.merge_patch(SortedJson::parse(R"({
    "model": {"byte_fallback": true, "fuse_unk": true, "unk_token": "<unk>"},
    "normalizer": {"type": "Sequence", "normalizers": [
      {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
    "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
      {"type": "ByteFallback"}, {"type": "Fuse"}]}})"));
  if (!adds_space) return;
  file["normalizer"]["normalizers"].push_back({{"type", "Prepend"}, {"prepend", "▁"}});
  file["decoder"]["decoders"].push_back(
      {{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
}

void add_bos_and_eos(const Json& metadata, bool adds_bos, SortedJson& file) {
  SortedJson& processor = file["post_processor"] = {{"type", "TemplateProcessing"}};
  const auto add = [&](const std::string& role, bool by_default) {
    // Early Gemma 4 files say that it needs none, which is wrong.
    const bool forced = role == "bos" && entry(metadata, "model") == "gemma4";
    const Json wanted = forced ? Json(true) : entry(metadata, formatted("add_{}_token", role));
    if (special_token(metadata, role) == nullptr ||
        (wanted.is_null() ? !by_default : wanted != true))
      return;
    processor["single"].push_back({{"SpecialToken", {{"id", role}}}});
    processor["special_tokens"][role]["ids"].push_back(
        entry(metadata, role + "_token_id").get<std::size_t>());
  };
  add("bos", adds_bos);
  processor["single"].push_back({{"Sequence", {{"id", "A"}}}});
  add("eos", false);
}

}  // namespace

GgufTokenizerSize gguf_tokenizer_size(const GgufFile& file) {
  // In the metadata, a number is an item, and a string is an item that points to an object.
  constexpr std::size_t kItemBytes = 32;
  constexpr std::size_t kStringBytes = 48;
  // A token is copied, and is a member of the vocabulary. A merge is copied, and is a string again.
  constexpr std::size_t kMemberBytes = 96;
  constexpr std::size_t kTokenBytes = kItemBytes + kMemberBytes + 80;
  constexpr std::size_t kMergeBytes = 2 * kItemBytes + kStringBytes;
  constexpr std::size_t kTextCopies = 6;
  constexpr std::size_t kPunctuationBytes = 12;  // Around a token or a merge, with any id.

  std::uint64_t bytes = 0;
  GgufFile::ArraySize tokens;
  GgufFile::ArraySize merges;
  for (const auto& [key, size] : file.tokenizer_arrays()) {
    bytes += size.items * (kItemBytes + (size.text_bytes > 0 ? kStringBytes : 0)) +
             kTextCopies * std::uint64_t{size.text_bytes};
    if (key == "tokenizer.ggml.tokens") tokens = size;
    if (key == "tokenizer.ggml.merges") merges = size;
  }
  const std::size_t added = usual_added_tokens(tokens.items);
  bytes += tokens.items * kTokenBytes + merges.items * kMergeBytes + added * kAddedTokenBytes;
  if (entry(file.metadata(), "model") == "llama") {
    merges = {usual_scored_merges(tokens.items), 4 * tokens.text_bytes};
    bytes += std::uint64_t{merges.items} * kScoredMergeBytes;
  }

  // The margins are for escapes, the keys of added tokens, and a batch of merges.
  const std::size_t string_bytes = tokens.text_bytes * 9 / 8 + added * 2 * kStringBytes;
  const std::size_t long_string_bytes = 2 * tokens.text_bytes + added * 2 * kStringBytes;
  return {saturated_size(bytes),
          {.text_bytes = string_bytes + merges.text_bytes +
                         (tokens.items + merges.items + 5 * added) * kPunctuationBytes,
           .parsed_bytes = tokens.items * kMemberBytes + long_string_bytes +
                           added * kAddedTokenBytes + (1 << 20),
           .tokens = tokens.items + added,
           .merges = merges.items,
           .string_bytes = string_bytes,
           .long_string_bytes = long_string_bytes}};
}

void add_control_token(Json& metadata, std::string_view token) {
  const Json& tokens = entry(metadata, "tokens");
  if (!tokens.is_array() || std::find(tokens.begin(), tokens.end(), token) != tokens.end()) return;
  for (const auto& [key, value] :
       {std::pair<const char*, Json>("tokens", token), {"token_type", kControl}, {"scores", 0.0}}) {
    if (entry(metadata, key).is_array())
      metadata[formatted("tokenizer.ggml.{}", key)].push_back(value);
  }
}

Result<std::string> gguf_tokenizer(const Json& metadata) {
  const Config keys(metadata);
  const std::string kind = keys.text("tokenizer.ggml.model");
  const std::vector<std::string> tokens = keys.texts("tokenizer.ggml.tokens");
  if (std::ranges::any_of(tokens,
                          [](const std::string& token) { return token.size() > kMaxPieceBytes; })) {
    keys.refuse(formatted("a token of more than {} bytes", kMaxPieceBytes));
  }
  Reservation merges_room;
  Reservation added_room;
  SortedJson file{{"model", {{"type", "BPE"}}}};
  file["model"]["merges"] = keys.texts("tokenizer.ggml.merges");
  bool adds_bos = true;
  if (kind == "gpt2") {
    const std::string name = keys.text("tokenizer.ggml.pre", "default");
    const PreTokenizer* pre_tokenizer =
        std::ranges::find(kPreTokenizers, name, &PreTokenizer::name);
    if (pre_tokenizer == std::end(kPreTokenizers)) {
      keys.refuse(formatted("the pre-tokenizer `{:.40}`", name));
    } else {
      use_byte_level(*pre_tokenizer, file);
      adds_bos = pre_tokenizer->adds_bos;
    }
  } else if (kind == "llama" || kind == "gemma4") {
    use_sentencepiece(keys.flag("tokenizer.ggml.add_space_prefix", kind == "llama"), file);
  } else {
    keys.refuse(formatted("the tokenizer `{:.40}`", kind));
  }
  SEDUM_TRY(keys.status());

  if (kind == "llama") {
    SEDUM_ASSIGN(file["model"]["merges"], merges_by_score(metadata, tokens, merges_room));
  }
  // Phi-3's markers swallow the space that follows them, which its files do not say.
  const bool strips = kind == "llama" && keys.text("general.architecture") == "phi3";
  SEDUM_TRY(add_vocabulary(metadata, tokens, strips, file, added_room));
  add_bos_and_eos(metadata, adds_bos, file);
  return file.dump(-1, ' ', /*ensure_ascii=*/false, SortedJson::error_handler_t::replace);
}

Json gguf_chat_settings(const Json& metadata) {
  Json settings{{"eos_token_id", Json::array()}};
  for (const auto& [role, variable] : {std::pair("bos", "bos_token"),
                                       {"eos", "eos_token"},
                                       {"unknown", "unk_token"},
                                       {"padding", "pad_token"}}) {
    if (const Json* token = special_token(metadata, role)) settings[variable] = *token;
  }

  const Json& tokens = entry(metadata, "tokens");
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (ends_a_reply(tokens[id].get_ref<const std::string&>()))
      settings["eos_token_id"].push_back(id);
  }
  for (const std::string role : {"eos", "eot", "eom"}) {
    if (special_token(metadata, role) != nullptr)
      settings["eos_token_id"].push_back(entry(metadata, role + "_token_id"));
  }

  constexpr std::string_view kTemplate = "tokenizer.chat_template";
  for (const auto& [key, value] : metadata.items()) {
    if (!key.starts_with(kTemplate) || !value.is_string()) continue;
    const std::string name = key == kTemplate ? "default" : key.substr(kTemplate.size() + 1);
    settings["chat_template"].push_back({{"name", name}, {"template", value}});
  }
  for (const auto& [from, to] : {std::pair("temp", "temperature"),
                                 {"top_k", "top_k"},
                                 {"top_p", "top_p"},
                                 {"min_p", "min_p"},
                                 {"penalty_repeat", "repetition_penalty"}}) {
    const auto found = metadata.find(formatted("general.sampling.{}", from));
    if (found == metadata.end()) continue;
    settings[to] = *found;
    if (std::string_view(from) != "penalty_repeat") settings["do_sample"] = true;
  }
  return settings;
}

}  // namespace sedum
