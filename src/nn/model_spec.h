// All that a family says about a model: its graphs, for the back ends, and the settings that its
// task needs to turn sound, images or texts into those graphs' inputs.
#pragma once

#include <map>

#include "graph/builder.h"
#include "nn/audio_config.h"
#include "nn/draft_head.h"
#include "nn/vision_config.h"

namespace sedum {

// In the order of Pooling, as sentence-transformers spells them.
inline constexpr std::array<std::string_view, 6> kPoolingNames = {
    "cls", "lasttoken", "max", "mean", "mean_sqrt_len_tokens", "weightedmean"};

// How an embedding model treats a text, as its sentence-transformers pipeline says.
struct EmbeddingConfig {
  Pooling pooling = Pooling::kMean;
  bool pools_prompt = true;
  bool lowers_case = false;
  bool is_normalised = false;
  std::map<std::string, std::string> prompts;  // By name.
  std::string default_prompt;                  // A name, or empty.
};

// A model has at most one of the first three configs.
struct TaskSettings {
  std::optional<AudioConfig> audio;
  std::optional<VisionConfig> vision;
  std::optional<EmbeddingConfig> embedding;
  std::optional<AudioConfig> sound;  // For a second tower, beside that for vision.
  std::optional<DraftHeadConfig> draft_head;
  std::size_t layers = 0;  // Of its decoder, or else of its encoder.
};

struct ModelSpec : ModelGraphs, TaskSettings {
  std::string family;

  // If so it runs only beside the model that it was trained for.
  bool is_draft_head() const { return draft_head && draft_head->graph.index == 0; }
  std::string_view task() const {
    return audio ? "speech" : embedding ? "embed" : is_draft_head() ? "draft" : "chat";
  }
  bool takes_tokens() const { return graphs.back().input.takes_tokens(); }
  const Graph& sound_tower() const { return graphs[1]; }
  // What a transcription holds beside its state. Zero unless it is a speech model.
  std::size_t transcription_bytes() const {
    return audio ? kTranscriptionBytes + graphs[0].history_floats * sizeof(float) : 0;
  }
  // These two are a transducer's.
  const Graph& prediction_network() const { return graphs[1]; }
  const Graph& joint_network() const { return graphs[2]; }
  // The width of the decoder's residual stream.
  std::size_t hidden_size() const {
    return decoder()->nodes[decoder()->hidden_states.back()].columns;
  }
};

// What a family is given. Each kind of graph is begun from the settings of its task.
class ModelBuilder : public Builder {
 public:
  // These three give the graph's input.
  Value begin_audio_encoder(const AudioConfig& audio);
  Value begin_vision_encoder(const VisionConfig& vision);
  // Its grid is one column of frames, padded to a whole number of tokens.
  Value begin_sound_tower(const AudioConfig& sound);
  // A decoder, unless the model is one for embeddings.
  void begin_text_graph(std::size_t layers, std::size_t context_length);

  TaskSettings task;
};

}  // namespace sedum
