// The settings that encoders of audio, images and text all read from config.json in the same way.
#pragma once

#include <algorithm>
#include <cmath>

#include "graph/functions.h"
#include "nn/config.h"
#include "nn/model_spec.h"

namespace sedum {

inline constexpr std::size_t kMaxEncoderLayers = 256;

inline std::size_t mel_bins(const Config& config) {
  return config.size("num_mel_bins", {.fallback = 80, .most = 256});
}

// Of a tower that is trained on channels last. GGUF stores its first layer as a convolution.
inline PatchOrder patch_order(const Config& tower) {
  return tower.flag("channels_first", false) ? PatchOrder::kChannelsFirst
                                             : PatchOrder::kChannelsLast;
}

inline Heads heads_across(std::size_t width, std::size_t count) {
  const std::size_t head_dim = std::max<std::size_t>(width / count, 1);
  return {.head_dim = head_dim, .scale = 1 / std::sqrt(static_cast<float>(head_dim))};
}

inline Activation read_activation(const Config& config, const std::string& key) {
  const std::string name = config.text(key, "gelu");
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return Activation::kGelu;
  if (name == "relu") return Activation::kRelu;
  if (name != "gelu") config.refuse(formatted("the activation `{}`", name));
  return Activation::kExactGelu;
}

// Of a transformer whose layers all have biases.
struct EncoderShape {
  std::size_t layers;
  std::size_t width;
  Heads heads;
  Linear hidden;
  Activation activation;
  float epsilon;

  static EncoderShape read(const Config& config) {
    const std::size_t width = config.size("hidden_size");
    return {.layers = config.size("num_hidden_layers", {.most = kMaxEncoderLayers}),
            .width = width,
            .heads = heads_across(width, config.size("num_attention_heads")),
            .hidden = {config.size("intermediate_size"), true},
            .activation = read_activation(config, "hidden_act"),
            .epsilon = config.number("layer_norm_eps", 1e-12F)};
  }

  Linear square() const { return {width, true}; }
};

}  // namespace sedum
