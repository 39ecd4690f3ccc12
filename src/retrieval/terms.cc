#include "retrieval/terms.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/utf8.h"
#include "foreign/text.h"

namespace sedum::retrieval {
namespace {

// UTF-8 sorts as its characters do, so these ranges need no decoding.
using CharacterRange = std::pair<std::string_view, std::string_view>;
constexpr CharacterRange kUnspacedScripts[] = {
    {"\u0E01", "\u0EFF"},          // Thai and Lao
    {"\u1000", "\u103F"},          // Myanmar
    {"\u1780", "\u17D3"},          // Khmer
    {"\u3041", "\u30FA"},          // Kana
    {"\u30FC", "\u30FF"},          // Their marks of length
    {"\u3400", "\u9FFF"},          // Han
    {"\uAC00", "\uD7A3"},          // Hangul, whose particles join their words
    {"\uF900", "\uFAFF"},          // Han, for compatibility
    {"\U00020000", "\U0003FFFF"},  // Rare Han
};

// FTS5 would join these to the words beside them.
constexpr CharacterRange kSymbols[] = {
    {"\u20D0", "\u20FF"},          // Keycaps and their like
    {"\u2120", "\u2122"},          // Trade marks
    {"\u2300", "\u23FF"},          // Technical symbols
    {"\u2600", "\u27BF"},          // Dingbats
    {"\uFE00", "\uFE0F"},          // Variation selectors
    {"\U0001F000", "\U0001FAFF"},  // Emoji
};

// Marks that people leave out when they type.
constexpr CharacterRange kOptionalMarks[] = {
    {"\u00AD", "\u00AD"},  // Soft hyphen
    {"\u0300", "\u036F"},  // Accents
    {"\u0591", "\u05BD"},  // Hebrew vowels
    {"\u05BF", "\u05C7"},  // More Hebrew points
    {"\u0640", "\u0640"},  // Arabic's stretching
    {"\u064B", "\u065F"},  // Arabic vowels
};

bool is_among(std::span<const CharacterRange> ranges, std::string_view character) {
  return character.size() > 1 && std::ranges::any_of(ranges, [&](const CharacterRange& range) {
           return character >= range.first && character <= range.second;
         });
}

std::string replacing(std::span<const CharacterRange> ranges, std::string_view with,
                      std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, first_character(text).size);
    result += is_among(ranges, character) ? with : character;
    text.remove_prefix(character.size());
  }
  return result;
}

// Removes accents and symbols, and maps compatibility forms such as ligatures to plain letters.
Result<std::string> normalize_for_search(std::string_view text) {
  const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 0x80; };
  if (std::ranges::all_of(text, is_ascii)) return std::string(text);
  SEDUM_ASSIGN(const std::string decomposed,
               normalize_unicode(SEDUM_FOREIGN_NFKD, replacing(kSymbols, " ", text)));
  return normalize_unicode(SEDUM_FOREIGN_NFC, replacing(kOptionalMarks, "", decomposed));
}

// Nothing may be thrown through SQLite.
int take_word(void* terms, int /*flags*/, const char* word, int size, int /*start*/, int /*end*/) {
  try {
    static_cast<std::vector<std::string>*>(terms)->emplace_back(word, size);
    return SQLITE_OK;
  } catch (const std::bad_alloc&) {
    return SQLITE_NOMEM;
  }
}

}  // namespace

struct TermSplitter::Stemmer {
  ~Stemmer() {
    if (instance != nullptr) methods.xDelete(instance);
  }

  fts5_tokenizer methods{};
  Fts5Tokenizer* instance = nullptr;
};

Result<TermSplitter> TermSplitter::create(Database& database) {
  SEDUM_ASSIGN(fts5_api* const api, database.full_text_api());
  // Without the marks, a Hindi word would fall apart at each of its vowels.
  std::array arguments{"unicode61", "remove_diacritics", "2", "categories", "L* N* Co Mc Mn"};
  auto stemmer = std::make_shared<Stemmer>();
  void* context = nullptr;
  if (api->xFindTokenizer(api, "porter", &context, &stemmer->methods) != SQLITE_OK ||
      stemmer->methods.xCreate(context, arguments.data(), arguments.size(), &stemmer->instance) !=
          SQLITE_OK) {
    return fail(ErrorKind::kInternal, "SQLite's tokenizer could not be started");
  }
  return TermSplitter(std::move(stemmer));
}

Status TermSplitter::add_words(std::string_view text, std::vector<std::string>& terms) const {
  if (text.empty()) return {};
  if (stemmer_->methods.xTokenize(stemmer_->instance, &terms, FTS5_TOKENIZE_DOCUMENT, text.data(),
                                  static_cast<int>(text.size()), take_word) != SQLITE_OK) {
    return fail(ErrorKind::kOutOfMemory, "out of memory");
  }
  return {};
}

Result<std::vector<std::string>> TermSplitter::split(std::string_view given) const {
  SEDUM_ASSIGN(const std::string plain, normalize_for_search(given));
  const std::string_view text = plain;
  std::vector<std::string> terms;
  std::size_t words_start = 0;
  std::string_view previous;  // The last character, if its script has no spaces.
  for (std::size_t offset = 0; offset < text.size();) {
    const std::string_view character =
        text.substr(offset, first_character(text.substr(offset)).size);
    if (is_among(kUnspacedScripts, character)) {
      SEDUM_TRY(add_words(text.substr(words_start, offset - words_start), terms));
      if (!previous.empty()) terms.push_back(std::string(previous).append(character));
      terms.emplace_back(character);
      words_start = offset + character.size();
      previous = character;
    } else {
      previous = {};
    }
    offset += character.size();
  }
  SEDUM_TRY(add_words(text.substr(words_start), terms));
  return terms;
}

}  // namespace sedum::retrieval
