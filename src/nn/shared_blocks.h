// Blocks that the generations of one line of models have in common.
#pragma once

#include "nn/decoder.h"

namespace sedum {

// Gemma 2 and 3 normalise both before and after each block.
Value gemma_layer(Value x, Scope w, const DecoderShape& shape, const AttentionNames& names);

// What Liquid's models have in place of attention, in most layers.
Value short_convolution(Value x, Scope w, Convolution shape);
inline constexpr MlpNames kLfmMlp{.gate = "w1", .up = "w3", .down = "w2"};

}  // namespace sedum
