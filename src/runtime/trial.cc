#include "runtime/trial.h"

#include <chrono>
#include <cmath>
#include <limits>

#include "platform/memory_budget.h"

namespace sedum {
namespace {

class Trial {
 public:
  Trial(Backend& backend, const ModelSpec& graph)
      : backend_(backend), graph_(graph), state_(backend.new_state()) {}

  Status run() {
    if (graph_.embedding) return embed();
    if (graph_.hearing) SEDUM_TRY(hear());
    if (graph_.sight) SEDUM_TRY(see());
    return graph_.has_decoder() ? reply() : Status();
  }

  std::vector<TrialOutput> outputs;

 private:
  static constexpr std::size_t kPromptTokens = 256;
  static constexpr std::size_t kSpeechPromptTokens = 4;
  static constexpr std::size_t kReplyTokens = 32;
  static constexpr std::size_t kTexts = 16;
  static constexpr std::size_t kTextTokens = 64;
  static constexpr std::size_t kHeardFrames = 1000;

  std::vector<Token> tokens(std::size_t count) const {
    return made_up_tokens(count, graph_.vocabulary_size());
  }

  static std::vector<float> signal(std::size_t count) {
    std::vector<float> made(count);
    make_up_frames(made);
    return made;
  }

  Status take(Step step, std::size_t feature_rows = 0) {
    output_.kind = feature_rows > 0 ? OutputKind::kFeatures : OutputKind::kLogits;
    output_.values.resize(feature_rows > 0 ? feature_rows * graph_.feature_width()
                                           : step.logit_rows * graph_.vocabulary_size());
    (feature_rows > 0 ? step.features : step.logits) = output_.values.data();
    step.state = state_.get();
    const std::size_t growth =
        step.encodes() ? backend_.growth_to_encode(step)
                       : state_->growth(step.position, step.position + step.tokens.size());
    SEDUM_ASSIGN(const MemoryBudget::Claim room, MemoryBudget::shared().claim(growth));
    SEDUM_TRY(backend_.run(step));
    if (step.encodes()) outputs.push_back(output_);
    return {};
  }

  Status embed() {
    const std::size_t length = std::min(kTextTokens, graph_.context_length);
    std::vector<TextRows> texts(kTexts);
    for (std::size_t text = 0; text < kTexts; ++text)
      texts[text] = {text * length, (text + 1) * length};
    return take({.tokens = tokens(kTexts * length), .texts = texts}, kTexts);
  }

  Status hear() {
    const AudioConfig& audio = *graph_.hearing;
    const std::size_t most = hearing.most_rows * hearing.frames_in_row;
    const std::size_t frames = hearing.is_padded ? most : std::min(most, kHeardFrames);
    return take({.logit_rows = graph_.has_decoder() ? 0 : hearing.rows_for(frames),
                 .frames = signal(frames * hearing.bins)});
  }

  Status see() {
    const VisionConfig& vision = *graph_.sight;
    const auto squares = static_cast<std::size_t>(std::sqrt(sight.tokens_for(sight.most_patches)));
    const std::size_t side = squares * sight.merged;
    const Grid grid = sight.grid.size() > 0 ? sight.grid : Grid{side, side};
    SEDUM_TRY(take({.frames = signal(grid.size() * sight.patch_floats()), .grid = grid},
                   sight.tokens_for(grid.size())));
    state_ = backend_.new_state();
    return {};
  }

  Status reply() {
    const std::size_t prompt = graph_.hearing ? kSpeechPromptTokens : kPromptTokens;
    const std::vector<Token> text = tokens(std::min(prompt + kReplyTokens, graph_.context_length));
    for (std::size_t position = 0, rows = 0; position < text.size(); position += rows) {
      const std::size_t left = position < prompt ? std::min(prompt, text.size()) - position : 1;
      rows = std::min(left, backend_.max_rows());
      SEDUM_TRY(take({.tokens = std::span(text).subspan(position, rows),
                      .position = position,
                      .logit_rows = rows == left ? 1U : 0U,
                      .context = graph_.default_context()}));
    }
    outputs.push_back(output_);
    return {};
  }

  Backend& backend_;
  const ModelSpec& graph_;
  std::unique_ptr<State> state_;
  TrialOutput output_{};
};

}  // namespace

Result<TrialResult> time_typical_job(Backend& backend, const ModelSpec& graph) {
  constexpr int kRuns = 3;  // The first may compile, and brings the weights in.
  TrialResult result{std::numeric_limits<double>::infinity()};
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    Trial trial(backend, graph);
    SEDUM_TRY(trial.run());
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    result = {std::min(result.seconds, took.count()), std::move(trial.outputs)};
  }
  return result;
}

Status check_agreement(const TrialResult& own, const TrialResult& cpu) {
  for (std::size_t index = 0; index < cpu.outputs.size(); ++index) {
    const TrialOutput& expected = cpu.outputs[index];
    SEDUM_TRY(check_agreement(expected.kind, own.outputs[index].values, expected.values));
  }
  return {};
}

}  // namespace sedum
