// The reference's operations on an encoder's rows.
#pragma once

#include <span>
#include <vector>

#include "graph/weights.h"

namespace sedum::reference {

using Row = std::vector<float>;
using Rows = std::vector<Row>;

Rows frames(std::span<const float> values, std::size_t bins, std::size_t rows);
Rows offsets(const RopeTable& table, std::size_t rows);
Rows unfold(const Rows& x, std::size_t taps, std::size_t stride);
Rows filter(const Rows& x, const Tensor& taps, const float* bias);
Rows subsample(Rows x, const Node& node, const Weights& weights);
Rows affine(Rows x, const float* weight, const float* bias);

}  // namespace sedum::reference
