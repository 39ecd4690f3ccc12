// Sedum's operations as ONNX operators, in forms whose steps all stay within fp16.
#pragma once

#include "backends/accelerator.h"
#include "backends/npu/net.h"

namespace sedum::npu {

// x = unit x rough x root, where `unit` has a mean square of one over the last axis, or less by
// what the epsilon adds.
struct Normalised {
  Wire unit;
  Wire rough;
  Wire root;
};
Normalised normalised(Wire x, float epsilon);

// For each row, a number that is zero unless one of its values is beyond kGreatestValue.
Wire excess(Wire x);

Wire activated(Wire x, Activation activation);

// A row of `angles` has each pair's cosine, and then each pair's sine.
Wire with_rope(Wire x, std::size_t head_dim, Wire angles);

// A depthwise convolution down the rows. `window` has a row more for each tap after the first.
Wire filtered(Wire window, const Tensor& taps);

// `window` starts one output row early, and that row is left out. `inside` has, for each halving
// but the last, a one for each of its rows that lies within the input, and a zero for the others.
Wire subsampled(Wire window, std::span<const Wire> inside, const ops::Subsample& op,
                const Weights& weights);

// A linear layer without its bias. This is in matrices.cc.
Wire multiplied(Wire x, const Graph& graph, NodeId layer, const AcceleratorContext& context);

}  // namespace sedum::npu
