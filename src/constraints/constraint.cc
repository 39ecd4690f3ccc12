#include "constraints/constraint.h"

#include <algorithm>

#include "base/utf8.h"
#include "constraints/memory_limit.h"

namespace sedum {
namespace {

// A grammar may force text without end.
constexpr std::size_t kMostForcedBytes = 512;

std::string_view whole_characters(std::string_view text) {
  std::size_t size = 0;
  while (size < text.size()) {
    const Utf8Character character = first_character(text.substr(size));
    if (character.state != Utf8Character::State::kComplete) break;
    size += character.size;
  }
  return text.substr(0, size);
}

}  // namespace

std::string_view visible_text(const Tokenizer& tokenizer, Token token, std::string_view markup) {
  const std::string_view piece = tokenizer.piece(token);
  const bool is_hidden =
      tokenizer.is_control(token) && markup.find(piece) == std::string_view::npos;
  return is_hidden ? std::string_view() : piece;
}

Result<std::unique_ptr<Constraint>> Constraint::create(Rules rules, const Tokenizer& tokenizer,
                                                       const OutputStream::Options& stream,
                                                       Options options) {
  std::unique_ptr<Constraint> constraint(
      new Constraint(std::move(rules), tokenizer, stream, options));
  SEDUM_TRY(reserve_under_ceiling(constraint->step_memory_, GrammarMatcher::step_bytes()));
  SEDUM_TRY(constraint->read_ahead());
  constraint->plan_forced_tokens("");
  return constraint;
}

Constraint::Constraint(Rules rules, const Tokenizer& tokenizer, const OutputStream::Options& stream,
                       Options options)
    : tokenizer_(tokenizer),
      options_(options),
      markup_(formatted("{} {} {}", stream.reasoning_open, stream.reasoning_close,
                        rules.tools.empty() ? "" : rules.syntax->markup())),
      yields_(rules.tools.empty() ? std::nullopt : tokenizer.find(rules.syntax->yields)),
      reader_(std::move(rules), stream) {}

std::optional<Token> Constraint::forced() const {
  return forced_tokens_.empty() ? std::nullopt : std::optional(forced_tokens_.front());
}

bool Constraint::stops(Token token) const {
  return !options_.ignores_stop_tokens &&
         (token == yields_ || std::ranges::count(options_.stop_tokens, token) > 0);
}

bool Constraint::allows_byte(char byte) {
  std::optional<bool>& known = allowed_bytes_[static_cast<std::uint8_t>(byte)];
  if (!known) known = reader_.allows({&byte, 1});
  return *known;
}

bool Constraint::allows(Token token) {
  if (stops(token)) return forced_bytes_.empty() && reader_.may_end();
  std::string_view text = visible_text(tokenizer_, token, markup_);
  if (text.empty()) return forced_bytes_.empty() && reader_.is_free();
  if (text.size() <= forced_bytes_.size()) return forced_bytes_.starts_with(text);
  if (!text.starts_with(forced_bytes_)) return false;
  text.remove_prefix(forced_bytes_.size());
  return allows_byte(text[0]) && (text.size() == 1 || reader_.allows(text));
}

Status Constraint::take(Token token, std::vector<AnswerPart>& parts) {
  has_stopped_ = stops(token);
  if (has_stopped_) return {};
  const std::string_view text = visible_text(tokenizer_, token, markup_);
  if (text.size() > forced_bytes_.size()) SEDUM_TRY(read(text.substr(forced_bytes_.size())));
  forced_bytes_.erase(0, text.size());
  for (; !ahead_.empty() && ahead_.front().first <= bytes_read_ - forced_bytes_.size();
       ahead_.pop_front()) {
    parts.push_back(std::move(ahead_.front().second));
  }

  if (!forced_tokens_.empty()) forced_tokens_.pop_front();
  if (!forced_tokens_.empty()) return {};
  SEDUM_TRY(read_ahead());
  plan_forced_tokens(text);
  return {};
}

void Constraint::finish(std::vector<AnswerPart>& parts) {
  if (forced_bytes_.empty()) reader_.finish(parts);
}

Status Constraint::read(std::string_view bytes) {
  std::vector<AnswerPart> settled;
  SEDUM_TRY(reader_.take(bytes, settled));
  bytes_read_ += bytes.size();
  for (AnswerPart& part : settled) ahead_.emplace_back(bytes_read_, std::move(part));
  allowed_bytes_.fill(std::nullopt);
  return {};
}

Status Constraint::read_ahead() {
  while (forced_bytes_.size() < kMostForcedBytes) {
    const bool may_end = reader_.may_end();
    std::string choices;
    // From the space on, where a choice is soonest found.
    for (int offset = 0; offset < 256 && choices.size() + (may_end ? 1 : 0) < 2; ++offset) {
      const auto byte = static_cast<char>(' ' + offset);
      if (allows_byte(byte)) choices += byte;
    }
    is_complete_ = may_end && choices.empty();
    if (may_end || choices.size() > 1) break;
    if (choices.empty()) {
      return fail(ErrorKind::kInvalidArgument, "the grammar has come to a dead end after {} bytes",
                  bytes_read_);
    }
    SEDUM_TRY(read(choices));
    forced_bytes_ += choices;
  }
  return {};
}

// The tokens that `text` has after `before`, or none if one would span the two.
std::vector<Token> Constraint::spell(std::string_view before, std::string_view text) const {
  const Result<std::vector<Token>> all = tokenizer_.encode(std::string(before).append(text));
  if (!all.ok()) return {};
  auto first = all->end();
  while (!text.empty()) {
    if (first == all->begin()) return {};
    const std::string_view piece = visible_text(tokenizer_, *--first, markup_);
    if (piece.empty() || !text.ends_with(piece) || stops(*first)) return {};
    text.remove_suffix(piece.size());
  }
  return {first, all->end()};
}

// A model reads text best in the tokens that its tokenizer would give.
void Constraint::plan_forced_tokens(std::string_view before) {
  const std::string_view text = whole_characters(forced_bytes_);
  if (text.empty()) return;
  // What two markers share, as "[THINK]" and "[TOOL_CALLS]" do, must not be spelled out in pieces,
  // or the model could choose neither marker's own token.
  const bool starts_marker = (' ' + markup_).find(formatted(" {}", text)) != std::string::npos;
  if (starts_marker && !is_complete_ && tokenizer_.find_markup(text).empty()) return;
  std::vector<Token> tokens = spell(before, text);
  // A SentencePiece tokenizer would put a space before the text alone.
  if (tokens.empty()) tokens = spell(tokenizer_.strips_leading_space() ? "\n" : "", text);
  if (tokens.empty()) return;
  // The last may be the start of a longer token, so the model picks it.
  const bool may_grow =
      !is_complete_ && tokenizer_.find_markup(tokenizer_.piece(tokens.back())).empty();
  forced_tokens_.assign(tokens.begin(), tokens.end() - (may_grow ? 1 : 0));
}

}  // namespace sedum
