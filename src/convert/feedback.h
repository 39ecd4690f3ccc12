// Steering rounding errors away from the directions in which a layer's inputs mostly lie.
//
// Much of the inputs' energy is in a few directions U, so their covariance is taken to be
// U U' + damping x I. Each weight is then rounded so as to cancel what the earlier errors of its
// row add up to along U. This is GPTQ's rule; the low rank makes it cost O(rank) a weight and not
// O(width), and lets a few hundred tokens estimate it.
#pragma once

#include <span>
#include <vector>

#include "kernels/table.h"
#include "platform/thread_pool.h"

namespace sedum {

struct InputDirections {
  std::size_t rank = 0;
  std::vector<float> directions;  // [padded width][rank]
  double damping = 1;
};

// `inputs` are as the layer reads them; the directions are in its smoothed and rotated space.
InputDirections find_directions(const Kernels& kernels, ThreadPool& pool, const FloatRows& inputs,
                                std::span<const float> smoothing);

// The most memory that it takes, for inputs of this shape.
std::size_t find_directions_bytes(std::size_t rows, std::size_t columns);

// The default is plain rounding.
struct Feedback {
  std::size_t rank = 0;
  std::span<const float> directions;
  std::vector<float> gains;  // [padded width][rank]
};

Feedback feedback_for(const InputDirections& inputs);

}  // namespace sedum
