#include "nn/pooling.h"

#include <algorithm>
#include <cmath>

#include "graph/encoder_functions.h"

namespace sedum {
namespace {

Value dense_layer(Value x, const Config& layer, const Scope& weights) {
  if (layer.flag("use_residual", false)) layer.refuse("a dense layer with `use_residual`");
  x = linear(x, weights / "linear", {layer.size("out_features"), layer.flag("bias", true)});
  const std::string function = layer.text("activation_function", "torch.nn.Tanh");
  if (function.ends_with(".Tanh")) return activate(x, Activation::kTanh);
  if (function.ends_with(".ReLU")) return activate(x, Activation::kRelu);
  if (function.ends_with(".GELU")) return activate(x, Activation::kExactGelu);
  if (!function.ends_with(".Identity")) layer.refuse(formatted("the activation `{}`", function));
  return x;
}

}  // namespace

EmbeddingConfig read_embedding(const Config& config) {
  const Config pipeline = config.child(kPipelineKey);
  const std::string pooling = pipeline.text("pooling_mode", "mean");
  const std::size_t index = std::ranges::find(kPoolingNames, pooling) - kPoolingNames.begin();
  if (index == kPoolingNames.size()) config.refuse(formatted("the pooling `{}`", pooling));

  EmbeddingConfig embedding{.pooling = static_cast<Pooling>(index % kPoolingNames.size()),
                            .pools_prompt = pipeline.flag("include_prompt", true),
                            .lowers_case = pipeline.flag("do_lower_case", false),
                            .is_normalised = pipeline.flag("normalize", false),
                            .default_prompt = pipeline.text("default_prompt_name", "")};
  const Config prompts = pipeline.child("prompts");
  for (const std::string& name : prompts.keys()) embedding.prompts[name] = prompts.text(name, "");
  embedding.prompts.try_emplace("query");
  std::string& document = embedding.prompts["document"];
  for (const char* other : {"passage", "corpus"}) {
    if (document.empty()) document = prompts.text(other, "");
  }
  return embedding;
}

std::size_t longest_text(const Config& config, std::size_t positions) {
  return std::min(positions,
                  config.child(kPipelineKey).size("max_seq_length", {.fallback = positions}));
}

void end_text_encoder(ModelBuilder& builder, Value x, const Config& config) {
  x = pool_sequences(x, builder.task.embedding->pooling);
  const Config layers = config.child(kPipelineKey).child("dense");
  for (const std::string& name : layers.keys())
    x = dense_layer(x, layers.child(name), Scope{"dense"} / name);
  if (builder.task.embedding->is_normalised) {
    x = weightless_rms_norm(x, {.epsilon = 1e-24F}) *
        (1 / std::sqrt(static_cast<float>(x.columns)));
  }
  output(x);
}

}  // namespace sedum
