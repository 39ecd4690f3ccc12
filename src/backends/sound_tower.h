// The operations of Gemma 4's sound tower that are no matrix products. They are a small part of its
// work, so the reference and the CPU both do them this way, a row at a time.
#pragma once

#include <functional>

#include "graph/weights.h"
#include "kernels/table.h"

namespace sedum {

using RowReader = std::function<const float*(NodeId value, std::size_t row)>;

void write_sinusoids(const ops::DistanceSinusoids& op, std::size_t distance, std::span<float> out);

// `frames` is the whole input, without padding.
void subsample_row(const ops::DenseSubsample& op, const Weights& weights, const Kernels& kernels,
                   const FloatRows& frames, std::size_t row, float* out);

void attend_locally(const ops::LocalAttention& op, const Weights& weights, const RowReader& row_of,
                    std::size_t row, std::span<float> out);

}  // namespace sedum
