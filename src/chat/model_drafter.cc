#include "chat/model_drafter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sedum {
namespace {

// It reads only this much of a long prompt, which bounds both its time and its memory. The very
// first tokens stay, because attention rests on them.
constexpr std::size_t kKeptTokens = 512;
constexpr std::size_t kFirstTokens = 4;
constexpr std::size_t kMostTokens = 1536;
// It waits one token of the reply for so many that it has to read, so a short reply pays nothing.
constexpr std::size_t kTokensReadForEach = 64;

}  // namespace

ModelDrafter::ModelDrafter(std::shared_ptr<Executor> executor, std::span<const Token> prompt,
                           std::size_t vocabulary)
    : StepwiseDrafter(std::min(prompt.size(), kFirstTokens + kKeptTokens) / kTokensReadForEach),
      executor_(std::move(executor)),
      vocabulary_(vocabulary) {
  const std::size_t first = std::min(prompt.size(), kFirstTokens);
  for (const Token token : prompt.first(first)) append(token);
  for (const Token token : prompt.last(std::min(prompt.size() - first, kKeptTokens))) append(token);
}

void ModelDrafter::append(Token token) {
  const ModelSpec& spec = executor_->model().spec();
  if (is_image_token(token) || std::cmp_greater_equal(token, spec.vocabulary_size)) return;
  tokens_.push_back(token);
  const std::size_t most =
      std::min(kMostTokens, session_ ? session_->context() : spec.context_length);
  if (tokens_.size() + kMaxGemvRows > most && tokens_.size() > kFirstTokens + most / 3)
    tokens_.erase(tokens_.begin() + kFirstTokens,
                  tokens_.end() - static_cast<std::ptrdiff_t>(most / 3));
}

Status ModelDrafter::open() {
  SEDUM_ASSIGN(room_, executor_->reserve_for_reply());
  SEDUM_ASSIGN(session_, Session::create(executor_, /*context=*/0));
  session_->set_cache_scope({}, /*is_private=*/true);  // The app may chat with this model too.
  logits_.resize(std::max(vocabulary_, executor_->model().spec().vocabulary_size));
  return {};
}

void ModelDrafter::close() {
  session_.reset();
  logits_ = std::vector<float>();
  room_.reset();
}

ModelDrafter::Logits ModelDrafter::feed(std::span<const Token> tokens,
                                        const std::atomic<bool>* cancelled) {
  // A step's own reservation could push an accelerator out.
  if (const std::uint64_t growth = session_->growth_to(session_->length() + tokens.size()))
    SEDUM_TRY(Reservation::if_free(growth));
  const Clock::time_point start = Clock::now();
  const std::size_t own = executor_->model().spec().vocabulary_size;
  SEDUM_TRY(session_->feed(tokens, std::span(logits_).first(own), cancelled));
  std::ranges::fill(std::span(logits_).subspan(own), -INFINITY);
  if (tokens.size() <= 2) record_step(start);
  return std::span(logits_).first(vocabulary_);
}

ModelDrafter::Logits ModelDrafter::catch_up(const std::atomic<bool>* cancelled) {
  if (!session_) SEDUM_TRY(open());
  session_->truncate(std::min(common_length(tokens_, session_->tokens()), tokens_.size() - 1));
  SEDUM_ASSIGN(const std::span<float> logits,
               feed(std::span(tokens_).subspan(session_->length()), cancelled));
  // Guesses take several steps, and a recurrence or a window can undo only the last.
  if (!executor_->model().spec().can_rewind_within(session_->length() + kMaxGemvRows))
    session_->keep_snapshot(session_->length(), Session::Keeper::kSession);
  return logits;
}

}  // namespace sedum
