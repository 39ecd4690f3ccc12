#include "speech/search.h"

#include <algorithm>

#include "kernels/top_k.h"
#include "nn/transducer.h"

namespace sedum::speech {
namespace {

// All of these are log-probabilities. A token's regret is how far it is behind the greedy choice.
constexpr float kMostRegret = 16;
// The first token of a word that was really said is seldom far behind. Past this, a transducer
// would put a familiar name anywhere, since the rest of it then costs nothing.
constexpr float kMostFirstRegret = 5;
// A word repays its debt and only this much more, which cannot also pay for spoiling the next.
constexpr float kMostSurplus = 4;
constexpr float kBeamWidth = 16;
constexpr float kNever = -1e4F;

float repayment(float debt, float bonus) { return std::min(bonus, debt + kMostSurplus); }

}  // namespace

Search::Search(SpeechSession& session, const WordList& words, std::span<const Token> barred)
    : session_(&session), words_(&words), barred_(barred) {
  const ModelSpec& spec = session.model().spec();
  blank_ =
      static_cast<Token>(is_transducer() ? spec.audio->transducer.blank : spec.vocabulary_size - 1);
  hypotheses_.push_back({.last = blank_, .match = words.start()});
}

const Search::Hypothesis& Search::best() const {
  return *std::ranges::max_element(hypotheses_, {}, [&](const Hypothesis& each) {
    const WordList::Progress ending = words_->follow(each.match, " ");
    if (each.debt > 0 && ending.has_strayed) return -INFINITY;
    return each.score + repayment(each.debt, ending.bonus.value_or(0));
  });
}

void Search::drop_tokens(std::size_t count) {
  Hypothesis settled = best();
  settled.emissions.erase(settled.emissions.begin(),
                          settled.emissions.begin() + static_cast<std::ptrdiff_t>(count));
  settled.score = 0;
  settled.debt = 0;
  hypotheses_ = {std::move(settled)};
}

Status Search::predict(std::span<Hypothesis> batch) {
  const Graph& network = session_->model().spec().prediction_network();
  const std::size_t memory = network.input.columns;
  std::vector<Token> tokens;
  std::vector<float> memories;
  for (const Hypothesis& each : batch) {
    if (!each.is_stale) continue;
    tokens.push_back(each.last);
    memories.resize(tokens.size() * memory);
    if (each.prediction)
      std::copy_n(each.prediction->begin(), memory, std::span(memories).last(memory).begin());
  }
  if (tokens.empty()) return {};
  SEDUM_ASSIGN(std::span<const float> results,
               session_->run_network(network, {.tokens = tokens, .values = memories}));
  for (Hypothesis& each : batch) {
    if (!std::exchange(each.is_stale, false)) continue;
    const std::span own = results.first(network.result_width());
    each.prediction = std::make_shared<const std::vector<float>>(own.begin(), own.end());
    results = results.subspan(own.size());
  }
  return {};
}

Result<std::span<float>> Search::join(std::span<const Hypothesis> batch,
                                      std::span<const float> row) {
  std::vector<float> sums(batch.size() * row.size());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    session_->executor().kernels().add(row.data(),
                                       std::span(*batch[index].prediction).last(row.size()).data(),
                                       row.size(), &sums[index * row.size()]);
  }
  return session_->run_network(session_->model().spec().joint_network(), {.values = sums});
}

bool Search::is_emitted(const Hypothesis& from, Token token) const {
  return token != blank_ && (is_transducer() || token != from.last);
}

void Search::extend(const Hypothesis& from, const Choices& choices, Token token) {
  const bool emits = is_emitted(from, token);
  const float regret = choices.best - choices.logits[token];
  const std::string_view piece = emits ? session_->model().tokenizer().piece(token) : "";
  const WordList::Progress progress = words_->follow(from.match, piece);
  if (from.debt > 0 && progress.has_strayed) return;
  // Or it could end the sentence there, and pass over the rest as blanks.
  if (regret > 0 && progress.bonus && !choices.best_strays) return;
  const float debt = progress.bonus ? 0 : from.debt + regret;
  const bool is_on_course = progress.match.is_begun() || (piece == " " && !words_->empty());
  if (debt > words_->most_bonus() || (regret > 0 && debt > 0 && !is_on_course)) return;
  if (regret > kMostFirstRegret && (!from.match.is_begun() || piece.starts_with(' '))) return;

  Hypothesis& next = hypotheses_.emplace_back(from);
  const float log_probability = choices.logits[token] - choices.total;
  next.score += log_probability + repayment(from.debt + regret, progress.bonus.value_or(0));
  next.priority = next.score + repayment(debt, words_->bonus_for(progress.match.letters));
  next.match = progress.match;
  next.debt = debt;
  if (emits || !is_transducer()) next.last = token;
  next.is_stale = emits;
  if (emits) {
    next.emissions.push_back(
        {token, from.row, from.row + std::max<std::size_t>(choices.duration, 1), log_probability});
  }
  const bool stays = emits && choices.duration == 0 &&
                     ++next.tokens_at_row < session_->audio().transducer.most_tokens_at_row;
  if (stays) return;
  next.tokens_at_row = 0;
  next.row += std::max<std::size_t>(choices.duration, 1);
}

void Search::branch(const Hypothesis& from, std::span<float> logits) {
  for (const Token token : barred_) logits[token] = kNever;
  const Kernels& kernels = session_->executor().kernels();
  const std::vector<std::size_t>& durations = session_->audio().transducer.durations;
  Choices choices{.logits = logits.first(logits.size() - durations.size()),
                  .duration = is_transducer() ? 0U : 1U};
  if (!durations.empty()) {
    const std::span own = logits.last(durations.size());
    choices.duration = durations[std::ranges::max_element(own) - own.begin()];
  }
  Scored greedy{};
  find_top_k(kernels, choices.logits, {&greedy, 1});
  choices.best = greedy.score;
  const std::string_view piece = session_->model().tokenizer().piece(greedy.token);
  choices.best_strays =
      is_emitted(from, greedy.token) && words_->follow(from.match, piece).has_strayed;
  choices.total = session_->log_sum_exp(choices.logits);
  extend(from, choices, greedy.token);

  const std::size_t size = words_->empty() ? 0 : choices.logits.size();
  for (std::size_t token = 0; token < size; ++token) {
    token += kernels.find_above(&logits[token], size - token, greedy.score - kMostRegret);
    if (token < size && logits[token] < greedy.score)
      extend(from, choices, static_cast<Token>(token));
  }
}

// One that has no debt is always kept, since all the others may yet stray.
void Search::prune() {
  std::ranges::stable_sort(hypotheses_, std::greater(), &Hypothesis::priority);
  const float least = hypotheses_[0].priority - kBeamWidth;
  std::vector<Hypothesis> kept;
  bool has_sure = false;
  for (Hypothesis& each : hypotheses_) {
    const bool is_first_sure = each.debt == 0 && !std::exchange(has_sure, true);
    const auto is_alike = [&](const Hypothesis& other) {
      return other.row == each.row && other.last == each.last && other.match == each.match;
    };
    const bool has_room = kept.size() + (has_sure ? 0 : 1) < kMaxHypotheses;
    if (is_first_sure ||
        (has_room && each.priority >= least && std::ranges::none_of(kept, is_alike))) {
      kept.push_back(std::move(each));
    }
  }
  hypotheses_ = std::move(kept);
}

// Those that are furthest behind go on together, so that their scores stay comparable.
Status Search::advance(std::span<float> rows) {
  const ModelSpec& spec = session_->model().spec();
  const std::size_t width = spec.encoder()->result_width();
  const std::size_t first = std::exchange(rows_, rows_ + rows.size() / width);
  while (true) {
    const std::size_t row = std::ranges::min_element(hypotheses_, {}, &Hypothesis::row)->row;
    if (row >= rows_) return {};
    const auto behind =
        std::ranges::partition(hypotheses_, [&](const Hypothesis& each) { return each.row > row; });
    std::vector<Hypothesis> batch(std::move_iterator(behind.begin()),
                                  std::move_iterator(behind.end()));
    hypotheses_.resize(hypotheses_.size() - batch.size());

    std::span<float> logits = rows.subspan((row - first) * width, width);
    if (is_transducer()) {
      SEDUM_TRY(predict(batch));
      SEDUM_ASSIGN(logits, join(batch, logits));
    }
    for (const Hypothesis& each : batch) {
      branch(each, logits.first(spec.vocabulary_size));
      if (is_transducer()) logits = logits.subspan(spec.vocabulary_size);
    }
    prune();
  }
}

}  // namespace sedum::speech
