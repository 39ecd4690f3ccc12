#include "chat/request_fit.h"

#include <algorithm>

#include "constraints/grammar_matcher.h"

namespace sedum {
namespace {

// A prompt is taken if there is room for one token of its reply. But nobody wants a ceiling that
// gives them one token, so the one that a refusal names leaves room for this many.
constexpr std::size_t kShortReplyTokens = 256;

// Images are encoded one at a time, and only where their tokens are still to be computed.
std::size_t bytes_for_images(const Executor& executor, const Request& request,
                             std::size_t computed) {
  std::size_t most = 0;
  if (executor.model().image_processor() == nullptr) return most;
  for (const PlacedTile& tile : request.tiles) {
    if (tile.end() > computed)
      most = std::max(most, executor.image_encoder().peak_bytes(*tile.image));
  }
  return most;
}

std::size_t bytes_from(std::size_t computed, const Executor& executor, const Request& request,
                       std::size_t reply_tokens) {
  const std::size_t length = std::min(request.length() + std::min(reply_tokens, request.max_tokens),
                                      executor.model().spec().context_length);
  const std::size_t held = computed == 0 ? 0 : executor.state_bytes(computed);
  const bool has_grammar = !kChatOnly && request.rules.constrains();
  return executor.state_bytes(length) - held + bytes_for_images(executor, request, computed) +
         (has_grammar ? GrammarMatcher::step_bytes() : 0);
}

// The same for a short reply, with what is known only as it is made: an ordinary grammar's tables,
// the sampler's copies of the logits, and the reply's own text.
std::size_t bytes_to_name(std::size_t computed, const Executor& executor, const Request& request) {
  constexpr std::size_t kGrammarBytes = 3 << 20;
  constexpr std::size_t kCopiesOfLogits = 3;
  const bool has_grammar = request.rules.constrains();
  const bool copies_logits = request.top_logprobs || request.sampling.temperature > 0;
  const std::size_t row_bytes = executor.model().spec().vocabulary_size * sizeof(float);
  const std::size_t bytes = bytes_from(computed, executor, request, kShortReplyTokens) +
                            (copies_logits ? kCopiesOfLogits * row_bytes : 0);
  // A grammar's steps get a 32nd of the ceiling, and so more under the one that is named.
  return has_grammar ? bytes + bytes / 16 + kGrammarBytes : bytes;
}

Error too_long_for(const Session& session, const Request& request) {
  const Executor& executor = session.executor();
  std::string remedy;
  std::size_t needed_ceiling = 0;
  if (session.is_bound_by_ceiling() && request.length() <= session.asked_context()) {
    const std::size_t least =
        MemoryBudget::shared().committed_bytes() + bytes_to_answer(executor, request);
    needed_ceiling = round_up(least, std::size_t{1} << 20);
    remedy = formatted(" or raise the memory ceiling; the least that would do is {} MiB",
                       needed_ceiling >> 20);
  } else if (request.length() <= executor.model().spec().context_length) {
    remedy = " or raise the context size";
  }
  const bool is_past_any_ceiling = request.length() > session.asked_context();
  Error error = fail(ErrorKind::kContextFull,
                     "the prompt has {}{} tokens, but the context holds {}; shorten it{}",
                     request.estimated_tokens > 0 ? "about " : "", request.length(),
                     is_past_any_ceiling ? session.asked_context() : session.context(), remedy);
  error.needed_ceiling = needed_ceiling;
  error.prompt_tokens = request.length();
  return error;
}

}  // namespace

std::size_t bytes_to_answer(const Executor& executor, const Request& request) {
  return bytes_to_name(0, executor, request);
}

Status check_request_fits(Session& session, const Request& request) {
  if (request.length() > session.context()) return too_long_for(session, request);
  const Executor& executor = session.executor();
  if (MemoryBudget::shared().has_spare(bytes_from(0, executor, request, 0))) return {};

  // Room is short, so what the session can reuse decides.
  session.start_from(std::span(request.tokens).first(request.tokens.size() - 1), request.tiles);
  session.truncate(session.length());  // Drops the images that lie further on.
  if (MemoryBudget::shared().check(bytes_from(session.computed(), executor, request, 0)).ok())
    return {};
  return MemoryBudget::shared().check(bytes_to_name(session.computed(), executor, request));
}

}  // namespace sedum
