#include "text/output_stream.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"

namespace sedum {
namespace {

constexpr std::string_view kReplacementCharacter = "\uFFFD";

// Line breaks next to a reasoning marker are layout, which the chat template puts back.
bool is_line_break(char byte) { return byte == '\n' || byte == '\r'; }

}  // namespace

OutputStream::Matcher::Matcher(std::string target)
    : target_(std::move(target)), fallback_(target_.size()) {
  for (std::size_t i = 1; i < target_.size(); ++i) {
    feed(target_[i]);
    fallback_[i] = matched_;
  }
  matched_ = 0;
}

bool OutputStream::Matcher::feed(char byte) {
  if (target_.empty()) return false;
  while (matched_ > 0 && target_[matched_] != byte) matched_ = fallback_[matched_ - 1];
  if (target_[matched_] == byte) ++matched_;
  return matched_ == target_.size();
}

OutputStream::OutputStream(Options options)
    : open_(std::move(options.reasoning_open)),
      close_(options.reasoning_close),
      markup_count_(options.markup.size()),
      starts_in_reasoning_(options.starts_in_reasoning),
      phase_(options.reasoning_close.empty() ? Phase::kAnswer : Phase::kStart) {
  for (std::string& marker : options.markup) stops_.emplace_back(std::move(marker));
  for (std::string& stop : options.stop) stops_.emplace_back(std::move(stop));
}

void OutputStream::push(std::string_view bytes, std::vector<Piece>& out) {
  fragment_ += bytes;
  std::string_view rest = fragment_;
  while (!rest.empty()) {
    const Utf8Character character = first_character(rest);
    if (character.state == Utf8Character::State::kIncomplete) break;
    const bool valid = character.state == Utf8Character::State::kComplete;
    take(valid ? rest.substr(0, character.size) : kReplacementCharacter, out);
    rest.remove_prefix(character.size);
  }
  fragment_.erase(0, fragment_.size() - rest.size());

  if (phase_ == Phase::kReasoning) release(Piece::kReasoning, settled_reasoning(), out);
  if (phase_ == Phase::kAnswer) {
    std::size_t unsettled = 0;
    for (const Matcher& stop : stops_) unsettled = std::max(unsettled, stop.matched());
    release(Piece::kText, held_.size() - unsettled, out);
  }
}

void OutputStream::finish(std::vector<Piece>& out) {
  if (!fragment_.empty()) take(kReplacementCharacter, out);
  fragment_.clear();
  if (phase_ == Phase::kStart) leave_start(out);
  release(phase_ == Phase::kReasoning ? Piece::kReasoning : Piece::kText, held_.size(), out);

  // Nothing is held any more, so no match is under way.
  close_.reset();
  for (Matcher& stop : stops_) stop.reset();
}

void OutputStream::take(std::string_view text, std::vector<Piece>& out) {
  for (const char byte : text) {
    if (phase_ == Phase::kStart) {
      if (take_at_start(byte)) continue;
      leave_start(out);
    }
    take_after_start(byte, out);
  }
}

// Whether the byte could belong to the opening marker or to whitespace before it.
bool OutputStream::take_at_start(char byte) {
  if (opened_ < open_.size() && byte == open_[opened_]) {
    held_ += byte;
    if (++opened_ == open_.size()) {
      held_.clear();
      phase_ = Phase::kAfterOpen;
    }
    return true;
  }
  if (opened_ > 0 || (byte != ' ' && !is_line_break(byte))) return false;
  held_ += byte;
  return true;
}

// The reply has no opening marker, so what was held in case it had one is ordinary text.
void OutputStream::leave_start(std::vector<Piece>& out) {
  phase_ = starts_in_reasoning_ ? Phase::kAfterOpen : Phase::kAnswer;
  for (const char byte : std::exchange(held_, {})) take_after_start(byte, out);
}

void OutputStream::take_after_start(char byte, std::vector<Piece>& out) {
  if (phase_ == Phase::kAfterOpen || phase_ == Phase::kAfterClose) {
    if (is_line_break(byte)) return;
    phase_ = phase_ == Phase::kAfterOpen ? Phase::kReasoning : Phase::kAnswer;
  }
  if (phase_ == Phase::kReasoning) {
    take_reasoning(byte, out);
  } else if (phase_ == Phase::kAnswer) {
    take_answer(byte, out);
  }
}

void OutputStream::take_reasoning(char byte, std::vector<Piece>& out) {
  held_ += byte;
  if (!close_.feed(byte)) return;
  release(Piece::kReasoning, settled_reasoning(), out);
  held_.clear();
  phase_ = Phase::kAfterClose;
}

void OutputStream::take_answer(char byte, std::vector<Piece>& out) {
  held_ += byte;
  std::size_t longest = 0;
  code_.add(byte);
  for (std::size_t index = 0; index < stops_.size(); ++index) {
    Matcher& stop = stops_[index];
    if (index < markup_count_ && code_.is_in_code()) {
      stop.reset();
    } else if (stop.feed(byte)) {
      longest = std::max(longest, stop.matched());
    }
  }
  if (longest == 0) return;
  release(Piece::kText, held_.size() - longest, out);
  stop_string_ = std::exchange(held_, {});
  phase_ = Phase::kStopped;
}

// How many held bytes are reasoning, whether or not the closing marker comes next.
std::size_t OutputStream::settled_reasoning() const {
  std::size_t size = held_.size() - close_.matched();
  while (size > 0 && is_line_break(held_[size - 1])) --size;
  return size;
}

void OutputStream::release(Piece::Kind kind, std::size_t size, std::vector<Piece>& out) {
  if (size == 0) return;
  out.push_back({kind, held_.substr(0, size)});
  held_.erase(0, size);
}

}  // namespace sedum
