// A reply's rules, in terms of tokens. Tokens are tried one by one as the sampler comes to them. A
// mask for the whole vocabulary would need a trie of it in private memory, and the likeliest token
// is nearly always allowed.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>

#include "constraints/answer_reader.h"
#include "platform/reservation.h"
#include "text/tokenizer.h"

namespace sedum {

// What a token adds to a reply. A control token adds nothing, unless `markup` spells it.
std::string_view visible_text(const Tokenizer& tokenizer, Token token, std::string_view markup);

class Constraint {
 public:
  struct Options {
    std::span<const Token> stop_tokens;
    bool ignores_stop_tokens = false;
  };
  static Result<std::unique_ptr<Constraint>> create(Rules rules, const Tokenizer& tokenizer,
                                                    const OutputStream::Options& stream,
                                                    Options options);

  // The next token, if the rules leave no choice of text.
  std::optional<Token> forced() const;
  bool allows(Token token);
  // The token must be allowed. Appends whatever it settles.
  Status take(Token token, std::vector<AnswerPart>& parts);
  // Whether it has taken a stop token, or nothing else could follow.
  bool is_over() const { return has_stopped_ || (is_complete_ && forced_bytes_.empty()); }
  void finish(std::vector<AnswerPart>& parts);

 private:
  Constraint(Rules rules, const Tokenizer& tokenizer, const OutputStream::Options& stream,
             Options options);

  bool stops(Token token) const;
  bool allows_byte(char byte);
  Status read(std::string_view bytes);
  Status read_ahead();
  void plan_forced_tokens(std::string_view before);
  std::vector<Token> spell(std::string_view before, std::string_view text) const;

  const Tokenizer& tokenizer_;
  Options options_;
  std::string markup_;
  std::optional<Token> yields_;
  Reservation step_memory_;
  AnswerReader reader_;

  // The reader runs ahead of the tokens, over bytes that have no alternative.
  std::string forced_bytes_;
  std::deque<Token> forced_tokens_;
  std::size_t bytes_read_ = 0;
  std::deque<std::pair<std::size_t, AnswerPart>> ahead_;  // Each with the bytes that settled it.
  std::array<std::optional<bool>, 256> allowed_bytes_;    // What is known of the next.
  bool is_complete_ = false;
  bool has_stopped_ = false;
};

}  // namespace sedum
