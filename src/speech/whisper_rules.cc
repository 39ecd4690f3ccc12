#include "speech/whisper_rules.h"

#include <algorithm>

namespace sedum::speech {
namespace {

constexpr float kBarred = -1e30F;
constexpr Token kLatestFirstTime = 50;  // A second.

void bar(std::span<float> logits, Token first, Token end) {
  const auto size = static_cast<Token>(logits.size());
  first = std::clamp(first, 0, size);
  std::fill(logits.begin() + first, logits.begin() + std::clamp(end, first, size), kBarred);
}

void apply_time_rules(const Controls& controls, std::span<const Token> written,
                      SpeechSession& session, std::span<float> logits) {
  const Token first_time = controls.first_time();
  const auto size = static_cast<Token>(logits.size());
  if (written.empty()) {
    bar(logits, 0, first_time);
    return bar(logits, first_time + kLatestFirstTime + 1, size);
  }
  const bool after_time = controls.is_time(written.back());
  const bool has_closed =
      after_time && written.size() >= 2 && !controls.is_time(written[written.size() - 2]);
  if (after_time && !has_closed) return bar(logits, first_time, size);
  if (has_closed) bar(logits, 0, controls.end);
  bar(logits, first_time, std::ranges::max(written) + (has_closed ? 0 : 1));
  // The chance of a timestamp is spread over many tokens.
  if (session.log_sum_exp(logits.subspan(first_time)) > std::ranges::max(logits.first(first_time)))
    bar(logits, 0, first_time);
}

}  // namespace

Result<Controls> Controls::of(const Model& model) {
  const auto find = [&](std::string_view spelling) {
    return model.tokenizer().find(spelling).value_or(-1);
  };
  const Token no_timestamps = find("<|notimestamps|>");
  const std::array ids{find("<|endoftext|>"),  find("<|startoftranscript|>"), find("<|translate|>"),
                       find("<|transcribe|>"), find("<|startofprev|>"),       no_timestamps - 1,
                       no_timestamps};
  if (ids[0] <= 0 || !std::ranges::is_sorted(ids) ||
      std::cmp_greater_equal(no_timestamps + 1, model.spec().vocabulary_size)) {
    return fail(ErrorKind::kCorrupt, "the tokenizer of {} lacks Whisper's control tokens",
                model.file().name());
  }
  return Controls{ids[0], ids[1], ids[2], ids[3], ids[4], ids[5], ids[6]};
}

void apply_rules(const Controls& controls, std::span<const Token> written, bool has_timestamps,
                 SpeechSession& session, std::span<float> logits) {
  const auto bar_each = [&](std::span<const Token> tokens) {
    for (const Token token : tokens) {
      if (token >= 0 && std::cmp_less(token, logits.size())) logits[token] = kBarred;
    }
  };
  bar_each(session.model().settings().suppressed);
  if (written.empty()) bar_each(session.model().settings().suppressed_first);
  bar(logits, controls.end + 1,
      has_timestamps ? controls.first_time() : static_cast<Token>(logits.size()));
  if (has_timestamps) apply_time_rules(controls, written, session, logits);
}

// People may really say a word five times, or a sentence three, so a loop is more than that.
std::size_t looped_tokens(std::span<const Token> text) {
  constexpr std::size_t kLeastTokens = 24;
  constexpr std::size_t kLeastRepeats = 3;
  for (std::size_t period = 1; period * (kLeastRepeats + 1) <= text.size(); ++period) {
    std::size_t same = 0;
    while (same + period < text.size() &&
           text[text.size() - 1 - same] == text[text.size() - 1 - same - period])
      ++same;
    if (same >= std::max(kLeastTokens, kLeastRepeats * period)) return same;
  }
  return 0;
}

}  // namespace sedum::speech
