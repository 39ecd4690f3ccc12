// Perplexity on a text, and the distance from another model's predictions. The text is cut into
// windows that each start from an empty context, and every token but a window's first is scored.
#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "commands.h"
#include "input.h"
#include "loading.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

constexpr std::size_t kWindow = 512;
// A window's logits would take 300 MB at a large vocabulary.
constexpr std::size_t kRowsAtOnce = 64;

// One row of logits, read as log-probabilities.
class Prediction {
 public:
  explicit Prediction(std::span<const float> logits)
      : logits_(logits), likeliest_(std::ranges::max_element(logits) - logits.begin()) {
    const float peak = logits[likeliest_];
    double sum = 0;
    for (const float logit : logits) sum += std::exp(logit - peak);
    log_total_ = peak + std::log(sum);
    if (!std::isfinite(log_total_)) {
      throw Failure("the logits are not finite; check the model with `sedum info --verify`");
    }
  }

  std::size_t likeliest() const { return likeliest_; }
  double log_probability(std::size_t token) const { return logits_[token] - log_total_; }

  // KL(this || other), in nats.
  double divergence_to(const Prediction& other) const {
    double sum = 0;
    for (std::size_t token = 0; token < logits_.size(); ++token) {
      const double own = log_probability(token);
      if (std::isfinite(own)) sum += std::exp(own) * (own - other.log_probability(token));
    }
    return sum;
  }

 private:
  std::span<const float> logits_;
  std::size_t likeliest_;
  double log_total_;
};

class Predictor {
 public:
  explicit Predictor(const Model& model)
      : session_(model),
        width_(model.vocabulary_size()),
        reservation_(kRowsAtOnce * width_ * sizeof(float)),
        logits_(kRowsAtOnce * width_) {}

  void restart() { session_.truncate(0); }
  void feed(std::span<const Token> tokens) {
    session_.feed(tokens, std::span(logits_).first(tokens.size() * width_));
  }
  // What it expects after that token of the last feed.
  Prediction after(std::size_t row) const {
    return Prediction(std::span(logits_).subspan(row * width_, width_));
  }

 private:
  Session session_;
  std::size_t width_;
  MemoryReservation reservation_;
  std::vector<float> logits_;
};

struct Totals {
  std::size_t scored = 0;
  double loss = 0;
  double reference_loss = 0;
  double divergence = 0;
  std::size_t agreements = 0;
};

void score_window(std::span<const Token> window, Predictor& model,
                  std::optional<Predictor>& reference, Totals& totals) {
  model.restart();
  if (reference) reference->restart();
  for (std::size_t start = 0; start + 1 < window.size(); start += kRowsAtOnce) {
    const auto fed = window.subspan(start, std::min(kRowsAtOnce, window.size() - 1 - start));
    model.feed(fed);
    if (reference) reference->feed(fed);

    for (std::size_t row = 0; row < fed.size(); ++row) {
      const Token actual = window[start + row + 1];
      const Prediction own = model.after(row);
      ++totals.scored;
      totals.loss -= own.log_probability(actual);
      if (!reference) continue;
      const Prediction theirs = reference->after(row);
      totals.reference_loss -= theirs.log_probability(actual);
      totals.divergence += theirs.divergence_to(own);
      totals.agreements += theirs.likeliest() == own.likeliest() ? 1 : 0;
    }
  }
}

// What the model expects before any text: BOS, for those that have one.
std::vector<Token> opening_tokens(const Model& model) {
  std::vector<Token> framed = model.tokenize("a", {.add_special = true});
  framed.erase(std::ranges::search(framed, model.tokenize("a")).begin(), framed.end());
  return framed;
}

Totals score(const LoadedModel& loaded, const std::optional<LoadedModel>& against,
             std::span<const Token> tokens) {
  const std::size_t window_size = std::min(
      {kWindow, loaded.info.context_length, against ? against->info.context_length : kWindow});
  const std::vector<Token> opening = opening_tokens(loaded.model);
  if (window_size <= opening.size()) throw Failure("the model's context is too short to evaluate");
  const std::size_t stride = window_size - opening.size();

  Predictor model(loaded.model);
  std::optional<Predictor> reference;
  if (against) reference.emplace(against->model);
  ProgressBar bar;
  Totals totals;
  for (std::size_t start = 0; start < tokens.size(); start += stride) {
    bar.update({.stage = "Evaluating", .done = start, .total = tokens.size()});
    const auto part = tokens.subspan(start, std::min(stride, tokens.size() - start));
    std::vector<Token> window = opening;
    window.insert(window.end(), part.begin(), part.end());
    score_window(window, model, reference, totals);
  }
  return totals;
}

LoadedModel load_reference(const EvalOptions& options) {
  ModelChoice choice = options.model;
  choice.name = *options.against;
  choice.quant = "f32";
  return open_model(choice, locate_model(choice));
}

void print_scores(const Totals& totals, const EvalOptions& options) {
  const double count = totals.scored;
  const double perplexity = std::exp(totals.loss / count);
  const double against_perplexity = std::exp(totals.reference_loss / count);
  const double divergence = totals.divergence / count;
  const double agreement = totals.agreements / count;
  if (options.json) {
    const auto if_compared = [&](double value) { return options.against ? Json(value) : Json(); };
    return print_json({{"tokens", totals.scored},
                       {"perplexity", perplexity},
                       {"against_perplexity", if_compared(against_perplexity)},
                       {"kl", if_compared(divergence)},
                       {"top1_agreement", if_compared(agreement)}});
  }
  print(fmt::format("tokens scored       {}\n", totals.scored));
  print(fmt::format("perplexity          {:.4f}\n", perplexity));
  if (!options.against) return;
  print(fmt::format("perplexity against  {:.4f}\n", against_perplexity));
  print(fmt::format("kl                  {:.6f}\n", divergence));
  print(fmt::format("top-1 agreement     {:.2f}%\n", 100 * agreement));
}

}  // namespace

void eval(const EvalOptions& options) {
  set_memory_ceiling(options.model.memory);
  const std::string text = read_text_file(options.text_path);
  // The text, and at most a token for each of its bytes from each of two models.
  const MemoryReservation reservation(text.size() * (1 + 2 * sizeof(Token)));
  const LoadedModel loaded = load_model(options.model);
  std::vector<Token> tokens = loaded.model.tokenize(text, {.plain = true});
  if (tokens.size() < 2) {
    throw Failure("{} is too short to evaluate; give at least two tokens of text",
                  options.text_path);
  }

  std::optional<LoadedModel> against;
  if (options.against) {
    against = load_reference(options);
    if (against->model.vocabulary_size() != loaded.model.vocabulary_size() ||
        against->model.tokenize(text, {.plain = true}) != tokens) {
      throw Failure("{} and {} have different vocabularies; compare two forms of one model",
                    options.model.name, *options.against);
    }
  }
  if (options.tokens > 0 && options.tokens < tokens.size()) tokens.resize(options.tokens);

  print_scores(score(loaded, against, tokens), options);
}

}  // namespace sedum::cli
