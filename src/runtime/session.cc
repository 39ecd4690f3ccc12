#include "runtime/session.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace sedum {

Result<std::shared_ptr<Session>> Session::create(std::shared_ptr<Model> model,
                                                 std::size_t context) {
  const std::size_t most = model->graph().context_length;
  if (context > most) {
    return fail(ErrorKind::kInvalidArgument,
                "a context of {} tokens is more than the {} that the model was trained for",
                context, most);
  }
  return std::shared_ptr<Session>(new Session(std::move(model), context == 0 ? most : context));
}

Result<Session::Lease> Session::lease(const std::shared_ptr<Session>& session) {
  if (session->busy_.exchange(true)) {
    return fail(ErrorKind::kBusy, "the session is busy; finish or release its reply first");
  }
  return Lease(session.get(), Release{session});
}

Status Session::check_fits(std::span<const Token> tokens) const {
  if (tokens.size() > context_ - tokens_.size()) {
    return fail(ErrorKind::kContextFull, "{} tokens do not fit the context of {}",
                tokens_.size() + tokens.size(), context_);
  }
  const std::size_t vocabulary = model_->graph().vocabulary_size();
  for (const Token token : tokens) {
    if (token >= 0 && std::cmp_less(token, vocabulary)) continue;
    return fail(ErrorKind::kInvalidArgument, "token {} is outside the model's vocabulary of {}",
                token, vocabulary);
  }
  return {};
}

Status Session::check_finite(std::span<const float> logits) const {
  if (std::isfinite(model_->kernels().sum_squares(logits.data(), logits.size()))) return {};
  return fail(ErrorKind::kCorrupt,
              "{} gave logits that are not numbers; check it with `sedum info --verify`",
              model_->file().name());
}

Status Session::feed(std::span<const Token> tokens, std::span<float> logits,
                     const std::atomic<bool>* cancelled) {
  SEDUM_TRY(check_fits(tokens));
  const std::size_t vocabulary = model_->graph().vocabulary_size();
  std::vector<Token> queue(tokens_.begin() + static_cast<std::ptrdiff_t>(computed_), tokens_.end());
  queue.insert(queue.end(), tokens.begin(), tokens.end());
  tokens_.reserve(std::bit_ceil(computed_ + queue.size()));  // So that no finished step is lost.
  for (tokens = queue; !tokens.empty();) {
    // Steps of even size, since a short last one would read all the weights for a few tokens.
    const std::size_t steps = divide_up(tokens.size(), model_->backend().max_rows());
    const std::size_t rows = divide_up(tokens.size(), steps);
    const std::size_t later_rows = tokens.size() - rows;
    const std::size_t wanted = std::max(logits.size() / vocabulary, later_rows) - later_rows;
    SEDUM_TRY(model_->run({.tokens = tokens.first(rows),
                           .position = computed_,
                           .state = state_.get(),
                           .logit_rows = wanted,
                           .logits = logits.data(),
                           .cancelled = cancelled,
                           .context = context_}));
    SEDUM_TRY(check_finite(logits.first(wanted * vocabulary)));
    for (const Token token : tokens.first(rows)) {
      if (computed_++ == tokens_.size()) tokens_.push_back(token);
    }
    length_ = tokens_.size();
    tokens = tokens.subspan(rows);
    logits = logits.subspan(wanted * vocabulary);
  }
  return {};
}

void Session::truncate(std::size_t length) {
  tokens_.resize(std::min(length, tokens_.size()));
  length_ = tokens_.size();
  computed_ = state_->truncate(std::min(computed_, tokens_.size()));
}

}  // namespace sedum
