// The stored form of a tokenizer, and a bounds-checked view of it.
//
// The vocabulary, its hash table and the BPE merges are flat arrays that refer to each other by
// offset, so they work straight from a mapped file, and no hash map is built at start-up. A token
// has two strings. Its spelling is its key in tokenizer.json, such as "Ġthe", and its piece is the
// bytes that it decodes to, such as " the".
//
// Numbers are little-endian, and offsets count from the start of the tables, which may lie at any
// multiple of four bytes. Opening checks the header alone, so that it touches few pages. Every
// other number is checked where it is used.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "base/token.h"

namespace sedum::tables {

inline constexpr std::uint32_t kMagic = 0x4B4F5453;  // "STOK"
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::uint32_t kMaxTokens = 1 << 22;
inline constexpr std::size_t kMaxTokenBytes = 0xFFFF;
// The limit for WordPiece and Unigram, which try every token length at every position.
inline constexpr std::size_t kMaxTokenCharacters = 256;
inline constexpr std::size_t kMaxSteps = 32;
inline constexpr Token kNoToken = -1;

// A range of bytes. A section's offset counts from the start of the tables, and a string's from the
// start of the string section.
struct Extent {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

enum class Model : std::uint32_t { kBpe = 1, kWordPiece = 2, kUnigram = 3 };

// Header::flags
inline constexpr std::uint32_t kByteFallback = 1;
inline constexpr std::uint32_t kFuseUnknown = 2;
inline constexpr std::uint32_t kIgnoreMerges = 4;
inline constexpr std::uint32_t kStripsLeadingSpace = 8;

struct Header {
  std::uint32_t magic = kMagic;
  std::uint32_t version = kVersion;
  Model model = Model::kBpe;
  std::uint32_t flags = 0;
  Token unknown = kNoToken;
  Extent normalizer;        // Step
  Extent pre_tokenizer;     // Step
  Extent prefix;            // Token: what add_special puts before a text
  Extent suffix;            // Token: and after it
  Extent added;             // Added: every added token as it is spelled, sorted by text
  Extent added_normalized;  // Added: the kNormalized ones as the normalizer spells them, sorted
  Extent entries;           // Entry, by id
  Extent slots;             // Token: a hash table by spelling, probed linearly from first_slot
  Extent merge_starts;      // std::uint32_t: by left token, its first merge; then their number
  Extent merges;            // Merge, sorted by left token and then by right token
  Extent strings;
};

// A double that needs only the tables' alignment.
struct Score {
  std::array<std::uint32_t, 2> words{};

  static Score of(double value) { return std::bit_cast<Score>(value); }
  double value() const { return std::bit_cast<double>(words); }
};

// Follows the header of a model other than BPE, whose two sections of merges are empty.
struct Lexicon {
  std::uint32_t longest_token = 0;  // In characters.
  std::uint32_t longest_word = 0;   // WordPiece: one with more characters is unknown.
  Extent continuation;              // WordPiece: the string that marks a token inside a word.
  Score unknown_score;              // Unigram: of a character that has no token.
  Extent scores;                    // Unigram: Score, by id
};

// Entry::flags
inline constexpr std::uint32_t kInModel = 1;      // In the model's own vocabulary.
inline constexpr std::uint32_t kControl = 2;      // Added, and special.
inline constexpr std::uint32_t kMarkup = 4;       // Added, and special or neither space nor a word.
inline constexpr std::uint32_t kNormalized = 8;   // Added, and looked for after normalizing.
inline constexpr std::uint32_t kStripsLeft = 16;  // Added, and takes the whitespace before it.
inline constexpr std::uint32_t kStripsRight = 32;      // Added, and takes the whitespace after it.
inline constexpr std::uint32_t kPieceIsSpelling = 64;  // Otherwise the piece follows the spelling.

struct Entry {
  std::uint32_t offset = 0;
  std::uint16_t spelling_size = 0;
  std::uint16_t piece_size = 0;
  std::uint32_t flags = 0;
};

struct Added {
  Extent text;
  Token token;
};

struct Merge {
  Token right;
  std::uint32_t rank;
  Token merged;
};

// The many normalizers and pre-tokenizers of tokenizer.json all reduce to these.
enum class StepKind : std::uint32_t {
  kUnicode = 1,       // `option` is a SEDUM_FOREIGN_ normal form.
  kReplace = 2,       // `pattern` becomes `text`.
  kPrepend = 3,       // `option` is a Prepend.
  kSplit = 4,         // At `pattern`. `option` is a Split.
  kByteLevel = 5,     // Each byte becomes a printable character.
  kCharacterMap = 6,  // `text` is what character_map.h describes.
  kBertWords = 7,     // Splits at whitespace, which is dropped, and around each punctuation mark.
};

enum class Prepend : std::uint32_t { kAlways, kIfMissing, kIfMissingAtStart };

enum class Split : std::uint32_t {
  kIsolated,
  kRemoved,
  kContiguous,
  kMergedWithPrevious,
  kMergedWithNext,
};

// Step::flags
inline constexpr std::uint32_t kRegex = 1;
inline constexpr std::uint32_t kInvert = 2;

struct Step {
  StepKind kind;
  std::uint32_t option;
  std::uint32_t flags;
  Extent pattern;
  Extent text;
};

static_assert(sizeof(Header) == 108 && sizeof(Entry) == 12 && sizeof(Added) == 12 &&
              sizeof(Merge) == 12 && sizeof(Step) == 28 && sizeof(Lexicon) == 32);

std::size_t first_slot(std::string_view spelling, std::size_t slot_count);

Error damaged(std::string_view part);
Error no_token_for(std::string_view what);

struct View {
  static Result<View> open(Bytes bytes);

  bool has(Token token) const { return static_cast<std::uint32_t>(token) < entries.size(); }

  // These give nothing for a number that is out of range.
  std::string_view string(Extent extent) const;
  std::uint32_t flags(Token token) const { return has(token) ? entries[token].flags : 0; }
  std::string_view spelling(Token token) const;
  std::string_view piece(Token token) const;
  std::optional<Token> find(std::string_view text) const;
  // Not a token that was only added, nor one that has any of the `forbidden` Entry::flags.
  std::optional<Token> find_in_model(std::string_view text, std::uint32_t forbidden = 0) const;
  std::optional<Token> find_byte(char byte) const;
  const Merge* find_merge(Token left, Token right) const;

  Header header;
  Lexicon lexicon;
  std::span<const Step> normalizer;
  std::span<const Step> pre_tokenizer;
  std::span<const Token> prefix;
  std::span<const Token> suffix;
  std::span<const Added> added;
  std::span<const Added> added_normalized;
  std::span<const Entry> entries;
  std::span<const Token> slots;
  std::span<const std::uint32_t> merge_starts;
  std::span<const Merge> merges;
  std::span<const Score> scores;
  Bytes strings;
};

}  // namespace sedum::tables
