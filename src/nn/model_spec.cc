#include "nn/model_spec.h"

#include "graph/encoder_functions.h"

namespace sedum {

Value ModelBuilder::begin_audio_encoder(const AudioConfig& audio) {
  task.audio = audio;
  begin_graph("audio encoder", {.kind = InputKind::kSequence,
                                .row_multiplier = audio.frames_in_row,
                                .columns = audio.bins,
                                .max_rows = audio.most_rows + (audio.streams() ? 1 : 0),
                                .fixed_attention_rows = audio.is_padded ? audio.most_rows : 0});
  return float_input(*this);
}

Value ModelBuilder::begin_vision_encoder(const VisionConfig& vision) {
  task.vision = vision;
  begin_graph("vision encoder", {.kind = InputKind::kGrid,
                                 .row_multiplier = vision.merged * vision.merged,
                                 .columns = vision.patch_floats(),
                                 .max_rows = vision.tokens_for(vision.most_patches),
                                 .fixed_attention_rows = vision.grid.size()});
  return float_input(*this);
}

Value ModelBuilder::begin_sound_tower(const AudioConfig& sound) {
  task.sound = sound;
  begin_graph("sound encoder", {.kind = InputKind::kGrid,
                                .row_multiplier = sound.frames_in_row,
                                .columns = sound.bins,
                                .max_rows = sound.most_rows});
  return float_input(*this);
}

void ModelBuilder::begin_text_graph(std::size_t layers, std::size_t context_length) {
  task.layers = layers;
  set_context_length(context_length);
  if (task.embedding) return begin_graph("text encoder", {.kind = InputKind::kPackedTokens});
  const std::optional<VisionConfig>& vision = task.vision;
  const bool has_runs = vision && vision->is_bidirectional;
  begin_graph("decoder",
              {.bidirectional_run = has_runs ? vision->tokens_for(vision->most_patches) : 0});
}

}  // namespace sedum
