#include "text/character_map.h"

#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "base/utf8.h"
#include "foreign/text.h"

namespace sedum {
namespace {

class CharacterMap {
 public:
  explicit CharacterMap(std::string_view map)
      : units_(bytes_of(map.substr(sizeof(Unit), trie_size(map)))),
        replacements_(map.substr(sizeof(Unit) + units_.size())) {}

  static std::size_t trie_size(std::string_view map) {
    return read_unaligned<Unit>(bytes_of(map).data());
  }

  // The replacement for the shortest prefix of `text` that has a rule.
  std::optional<std::string_view> replacement(std::string_view text) const {
    std::size_t place = children(unit(0));
    for (const std::uint8_t byte : bytes_of(text)) {
      place ^= byte;
      const Unit node = unit(place);
      if (byte == 0 || (node & kLabel) != byte) break;
      place ^= children(node);
      if (!(node & kHasLeaf)) continue;
      const std::size_t offset = unit(place) & ~kIsLeaf;
      if (offset > replacements_.size()) break;
      const std::string_view rest = replacements_.substr(offset, kLongestReplacement);
      return rest.substr(0, rest.find('\0'));
    }
    return std::nullopt;
  }

 private:
  using Unit = std::uint32_t;
  static constexpr Unit kIsLeaf = 1U << 31;
  static constexpr Unit kLabel = kIsLeaf | 0xFF;
  static constexpr Unit kHasLeaf = 1U << 8;
  static constexpr Unit kIsFar = 1U << 9;
  // Bounds what a damaged map can make of a text. Unicode's longest expansion has 33 bytes.
  static constexpr std::size_t kLongestReplacement = 256;

  static std::size_t children(Unit node) { return (node >> 10) << (node & kIsFar ? 8 : 0); }

  Unit unit(std::size_t place) const {
    if (place >= units_.size() / sizeof(Unit)) return ~Unit{0};
    return read_unaligned<Unit>(&units_[place * sizeof(Unit)]);
  }

  Bytes units_;
  std::string_view replacements_;
};

}  // namespace

bool is_character_map(std::string_view map) {
  constexpr std::size_t kSizeBytes = sizeof(std::uint32_t);
  return map.size() >= kSizeBytes && CharacterMap::trie_size(map) <= map.size() - kSizeBytes;
}

// SentencePiece itself takes the longest rule at each place. The ids must be those of `tokenizers`,
// which replaces a short grapheme as a whole, and any other a character at a time.
Result<std::string> map_characters(std::string_view map, std::string_view text) {
  constexpr std::size_t kLongestWhole = 5;
  const CharacterMap rules(map);
  SEDUM_ASSIGN(const std::vector<TextRange> graphemes, segment(SEDUM_FOREIGN_GRAPHEMES, text));

  std::string mapped;
  mapped.reserve(text.size());
  for (const TextRange& range : graphemes) {
    std::string_view rest = range.of(text);
    if (const auto whole = rest.size() <= kLongestWhole ? rules.replacement(rest) : std::nullopt) {
      mapped += *whole;
      continue;
    }
    while (!rest.empty()) {
      const std::string_view character = rest.substr(0, first_character(rest).size);
      mapped += rules.replacement(character).value_or(character);
      rest.remove_prefix(character.size());
    }
  }
  return mapped;
}

}  // namespace sedum
