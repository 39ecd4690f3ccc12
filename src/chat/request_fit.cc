#include "chat/request_fit.h"

#include <algorithm>

#include "constraints/grammar_matcher.h"

namespace sedum {
namespace {

// A prompt is taken if there is room for one token of its reply. But nobody wants a ceiling that
// gives them one token, so the one that a refusal names leaves room for this many.
constexpr std::size_t kShortReplyTokens = 256;
constexpr std::size_t kCopiesOfLogits = 3;
constexpr std::size_t kMebibyte = 1 << 20;

// Adds what an ordinary grammar's tables grow to in a short reply. Its steps get a 32nd of the
// ceiling, and so more under the one that is named.
std::uint64_t with_grammar_in_use(std::uint64_t bytes) {
  return bytes + bytes / 16 + 3 * kMebibyte;
}

// Attachments are encoded one at a time, and only where their tokens are still to be computed.
std::size_t bytes_for_attachments(const Executor& executor, const PreparedRequest& request,
                                  std::size_t computed) {
  std::size_t most = 0;
  if (executor.model().attachment_processor() == nullptr) return most;
  for (const PlacedTile& tile : request.prompt.tiles) {
    if (tile.end() > computed)
      most = std::max(most, executor.attachment_encoder().peak_bytes(*tile.attachment));
  }
  return most;
}

std::uint64_t bytes_from(std::size_t computed, const Executor& executor,
                         const PreparedRequest& request, std::size_t reply_tokens) {
  const std::size_t length =
      std::min(request.prompt.length() + std::min(reply_tokens, request.options.max_tokens),
               executor.model().spec().context_length);
  const std::uint64_t held = computed == 0 ? 0 : executor.state_bytes(computed);
  const bool has_grammar = kHasConstraints && request.rules.constrains();
  return executor.state_bytes(length) - held + bytes_for_attachments(executor, request, computed) +
         (has_grammar ? GrammarMatcher::step_bytes() : 0);
}

Error too_long_for(const Session& session, const PreparedRequest& request) {
  const Executor& executor = session.executor();
  std::string remedy;
  std::uint64_t needed_ceiling = 0;
  if (session.is_bound_by_ceiling() && request.prompt.length() <= session.asked_context()) {
    const std::uint64_t least =
        MemoryBudget::shared().committed_bytes() + bytes_to_answer(executor, request);
    needed_ceiling = round_up_64(least, kMebibyte);
    remedy = formatted(" or raise the memory ceiling; the least that would do is {} MiB",
                       needed_ceiling >> 20);
  } else if (request.prompt.length() <= executor.model().spec().context_length) {
    remedy = " or raise the context size";
  }
  const bool is_past_any_ceiling = request.prompt.length() > session.asked_context();
  Error error = fail(ErrorKind::kContextFull,
                     "the prompt has {}{} tokens, but the context holds {}; shorten it{}",
                     request.prompt.estimated_tokens > 0 ? "about " : "", request.prompt.length(),
                     is_past_any_ceiling ? session.asked_context() : session.context(), remedy);
  error.needed_ceiling = needed_ceiling;
  error.prompt_tokens = request.prompt.length();
  return error;
}

// Of a request's prompt, by the rate of a sample, and with a margin for what a template adds.
std::size_t estimate_tokens(const RequestSize& size, const Tokenizer& tokenizer) {
  constexpr std::size_t kAddedBytes = 1024;
  constexpr std::size_t kAddedBytesPerTool = 64;
  const std::size_t bytes = size.text_bytes + kAddedBytes + kAddedBytesPerTool * size.grammars;
  const Result<std::vector<Token>> tokens = tokenizer.encode(size.sample, {.plain = true});
  if (!tokens.ok() || size.sample.empty()) return bytes;
  return (bytes + bytes / 4) / size.sample.size() * tokens->size() + tokens->size();
}

}  // namespace

std::uint64_t bytes_to_prepare(const RequestSize& size, std::size_t context) {
  // Of a longer request, no more is rendered at once than this much JSON for each position.
  constexpr std::size_t kRenderedBytesPerToken = 12;
  // The template has about a dozen copies of each value, and the tokenizer's tables are larger yet.
  constexpr std::uint64_t kBytesPerValue = 12 * 128;
  constexpr std::uint64_t kBytesPerTextByte = 112;
  const double share =
      std::min(1.0, static_cast<double>(kRenderedBytesPerToken * context) /
                        static_cast<double>(std::max<std::size_t>(size.text_bytes, 1)));
  const std::uint64_t whole = kBytesPerValue * size.values + kBytesPerTextByte * size.text_bytes;
  return size.parsing_bytes + static_cast<std::uint64_t>(share * static_cast<double>(whole));
}

Error with_ceiling_for_all_stages(Error refusal, const Session& session, const RequestSize& size) {
  // Compiled schemas of up to 20 properties were measured at 24 to 98 KB.
  constexpr std::size_t kBytesPerGrammar = 80 << 10;
  constexpr std::uint64_t kGrammarBytesPerTextByte = 128;
  constexpr std::string_view kLeast = "the least that would do is ";
  const std::size_t figure = refusal.message.rfind(kLeast);
  if (refusal.needed_ceiling == 0 || figure == std::string::npos) return refusal;

  const Model& model = session.model();
  const std::size_t tokens = std::min(estimate_tokens(size, model.tokenizer()) + kShortReplyTokens,
                                      session.asked_context());
  // A router keeps the request while the device answers.
  const std::uint64_t answering = size.parsing_bytes + session.executor().state_bytes(tokens) +
                                  2 * kReplyBytesPerToken * tokens +
                                  kCopiesOfLogits * model.spec().vocabulary_size * sizeof(float);
  std::uint64_t bytes = std::max(bytes_to_prepare(size, session.asked_context()), answering);
  if (kHasConstraints && size.grammars > 0) {
    bytes = with_grammar_in_use(bytes + GrammarMatcher::step_bytes() +
                                kBytesPerGrammar * size.grammars +
                                kGrammarBytesPerTextByte * size.grammar_text_bytes);
  }
  const std::uint64_t ceiling =
      round_up_64(MemoryBudget::shared().committed_bytes() + bytes, kMebibyte);
  if (ceiling <= refusal.needed_ceiling) return refusal;
  refusal.needed_ceiling = ceiling;
  refusal.message.resize(figure + kLeast.size());
  refusal.message += formatted("{} MiB", ceiling / kMebibyte);
  return refusal;
}

// To bytes_from() this adds what is known only as the reply is made: an ordinary grammar's tables,
// the sampler's copies of the logits, and the reply's own text.
std::uint64_t bytes_to_answer(const Executor& executor, const PreparedRequest& request,
                              std::size_t computed) {
  const bool has_grammar = request.rules.constrains();
  const bool copies_logits =
      request.options.top_logprobs || request.options.sampling.temperature > 0;
  const std::size_t row_bytes = executor.model().spec().vocabulary_size * sizeof(float);
  const std::uint64_t bytes = bytes_from(computed, executor, request, kShortReplyTokens) +
                              kReplyBytesPerToken * request.prompt.length() +
                              (copies_logits ? kCopiesOfLogits * row_bytes : 0);
  return has_grammar ? with_grammar_in_use(bytes) : bytes;
}

Status check_request_fits(Session& session, const PreparedRequest& request) {
  if (request.prompt.length() > session.context()) return too_long_for(session, request);
  const Executor& executor = session.executor();
  if (MemoryBudget::shared().has_spare(bytes_from(0, executor, request, 0))) return {};

  // Room is short, so what the session can reuse decides.
  session.start_from(std::span(request.prompt.tokens).first(request.prompt.tokens.size() - 1),
                     request.prompt.tiles);
  session.truncate(session.length());  // Drops the attachments that lie further on.
  if (MemoryBudget::shared().check(bytes_from(session.computed(), executor, request, 0)).ok())
    return {};
  return MemoryBudget::shared().check(bytes_to_answer(executor, request, session.computed()));
}

}  // namespace sedum
