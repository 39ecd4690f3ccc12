#include "backends/npu/rehearsal.h"

#include "backends/agreement.h"

namespace sedum::npu {
namespace {

constexpr std::size_t kRehearsedRows = 32;

class Rehearsal {
 public:
  Rehearsal(Work work, Device& device)
      : work_(work), device_(device), graph_(device.setting.graph), cpu_(device.setting.cpu) {}

  Status run(Pipeline& pipeline) {
    SEDUM_TRY(prepare());
    SEDUM_ASSIGN(const Floats actual, play([&](const Step& step) { return pipeline.run(step); }));
    SEDUM_ASSIGN(const Floats expected, play([&](const Step& step) { return cpu_.run(step); }));
    return check_agreement(gives_features() ? OutputKind::kFeatures : OutputKind::kLogits,
                           {actual.get(), result_floats_}, {expected.get(), result_floats_});
  }

 private:
  Status prepare() {
    tokens_ =
        made_up_tokens(std::min(kRehearsedRows, graph_.context_length), graph_.vocabulary_size());
    step_.context = graph_.default_context();
    if (work_ == Work::kPrefill) {
      step_.tokens = tokens_;
      step_.logit_rows = 1;
    } else if (graph_.embedding) {
      text_ = {0, tokens_.size()};
      step_.tokens = tokens_;
      step_.texts = {&text_, 1};
    } else {
      SEDUM_TRY(prepare_frames());
    }
    result_floats_ = gives_features()
                         ? graph_.feature_width()
                         : std::max<std::size_t>(step_.logit_rows, 1) * graph_.vocabulary_size();
    return {};
  }

  // A tile of one token, or a little sound.
  Status prepare_frames() {
    const std::size_t rows =
        graph_.hearing ? std::min(kRehearsedRows, graph_.hearing->most_rows) : 1;
    if (graph_.sight) step_.grid = {graph_.sight->merged, graph_.sight->merged};
    if (!graph_.has_decoder()) step_.logit_rows = rows;
    const std::size_t floats = rows * graph_.nodes[0].pace * graph_.nodes[0].columns;
    SEDUM_ASSIGN(frames_, device_.scratch.take(floats));
    make_up_frames({frames_.get(), floats});
    step_.frames = {frames_.get(), floats};
    return {};
  }

  bool gives_features() const { return work_ == Work::kEncode && !graph_.hearing; }

  Result<Room> room_for(const Step& step) const {
    return device_.setting.claim(step.encodes() ? cpu_.growth_to_encode(step)
                                                : step.state->growth(0, step.tokens.size()));
  }

  Result<Floats> play(const std::function<Status(const Step&)>& run_step) const {
    SEDUM_ASSIGN(Floats result, device_.scratch.take(result_floats_));
    const std::unique_ptr<State> state = cpu_.new_state();
    Step step = step_;
    step.state = state.get();
    (gives_features() ? step.features : step.logits) = result.get();
    SEDUM_ASSIGN(Room room, room_for(step));
    SEDUM_TRY(run_step(step));
    if (gives_features() || step.logit_rows > 0) return result;

    // What an encoder leaves in caches shows only in its decoder's logits.
    step.frames = {};
    step.tokens = std::span(tokens_).first(1);
    step.logit_rows = 1;
    SEDUM_ASSIGN(room, room_for(step));
    SEDUM_TRY(cpu_.run(step));
    return result;
  }

  Work work_;
  Device& device_;
  const ModelSpec& graph_;
  Backend& cpu_;
  std::vector<Token> tokens_;
  TextRows text_{};
  Floats frames_;
  Step step_{};
  std::size_t result_floats_ = 0;
};

}  // namespace

Status rehearse(Pipeline& pipeline, Work work, Device& device) {
  return Rehearsal(work, device).run(pipeline);
}

}  // namespace sedum::npu
