// Text to tokens and back, with the same ids as Hugging Face's `tokenizers`.
//
// Encoding has that library's stages: added tokens are cut out, the rest is normalized and
// pre-tokenized into words (pipeline.h), and BPE, WordPiece or Unigram encodes each word. Parsing
// tokenizer.json at each start would take longer than everything else before the first token. So
// build_tokenizer_tables compiles it once, into flat tables that are used in place in the model
// file.
//
// A Prompt tells the template's markup from the messages' content. Content never becomes a special
// token, so a user who types "<|im_end|>" cannot end a turn.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/text_range.h"
#include "base/token.h"
#include "text/prompt.h"

namespace sedum {

struct EncodeOptions {
  bool add_special = false;  // Add what the model puts around raw text, such as BOS.
  bool plain = false;        // Text that spells a control token stays text.
};

// Const methods are safe to call from many threads at once.
class Tokenizer {
 public:
  // `tables` must outlive the tokenizer. Damage that opening does not notice can give wrong tokens,
  // but never an id past size(), a read out of bounds or an endless loop.
  static Result<Tokenizer> open(Bytes tables);

  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  // One more than the highest id. A model may have more logits than this.
  std::size_t size() const;

  Result<std::vector<Token>> encode(std::string_view text, EncodeOptions options = {}) const;
  // Adds nothing around the prompt: in a chat, only the template writes BOS.
  Result<std::vector<Token>> encode(const Prompt& prompt) const;

  // How many tokens add_special puts after a text.
  std::size_t special_suffix_size() const;

  // The bytes that the token adds to a reply, which may be part of a character. Empty for an id
  // out of range, since models pad their vocabulary.
  std::string_view piece(Token token) const;
  // Whether the token is special, and so is not shown in replies.
  bool is_control(Token token) const;
  // Looks a token up as tokenizer.json spells it, such as "<|im_end|>" or "Ġthe".
  std::optional<Token> find(std::string_view spelling) const;
  // The ranges of `text` that spell added tokens other than whitespace and plain words. In a
  // message's content, these must be encoded as ordinary text.
  std::vector<TextRange> find_markup(std::string_view text) const;

  // Control tokens are kept. The bytes are not valid UTF-8 if the tokens cut a character.
  std::string decode(std::span<const Token> tokens) const;
  // Whether decode drops a space from the start of the text, as SentencePiece decoders do. Whoever
  // joins pieces into a new text does the same.
  bool strips_leading_space() const;

 private:
  struct Parts;
  explicit Tokenizer(std::unique_ptr<const Parts> parts);

  std::unique_ptr<const Parts> parts_;
};

}  // namespace sedum
