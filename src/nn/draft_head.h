// A multi-token head: a small decoder, trained beside a chat model, that guesses the tokens after
// the model's next one. Its input is a token's embedding beside the model's last hidden state at
// the token before. It gives logits, and a hidden state of its own for the guess after that.
//
// Qwen3.5's lies in the model's checkpoint, and has a KV cache of its own. Gemma 4's is a
// checkpoint by itself, and attends to the model's caches.
#pragma once

#include "graph/builder.h"

namespace sedum {

// The converter sets this key in the config of a model whose file holds a head.
inline constexpr const char* kHasDraftHeadKey = "has_draft_head";
// Of the names of its tensors, in a checkpoint that has both.
inline constexpr const char* kDraftHeadPrefix = "mtp.";

struct DraftHeadConfig {
  std::size_t model_width = 0;
  // What is done to each half of the input, before the graph has it.
  float embedding_scale = 1;
  std::optional<ops::Norm> embedding_norm;
  std::optional<ops::Norm> hidden_norm;

  Graph graph;  // Its tokens are all placeholders. Its weights are among those of its file.
  std::vector<KvCacheSpec> kv_caches;
};

// Begins its graph, which must be the last, and gives the input.
Value begin_draft_head(Builder& builder, std::size_t model_width);
// Takes that graph and its caches out of the model, unless they are all that there is.
void set_draft_head_apart(ModelGraphs& model, DraftHeadConfig& head);

}  // namespace sedum
