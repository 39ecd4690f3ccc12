#include "convert/feedback.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "convert/matrix.h"

namespace sedum {
namespace {

// Wide inputs, which are an MLP's, have little energy in any few directions. So they get a lower
// rank, which also bounds the time.
constexpr std::size_t kMaxDirectionFloats = std::size_t{1} << 17;
constexpr float kLoudest = 30;  // Times the median token's norm.

// Gram-Schmidt, twice over, since one token can be a million times stronger than the rest.
void orthonormalise(Matrix& matrix) {
  const std::size_t size = matrix.columns;
  for (std::size_t step = 0; step < 2 * matrix.rows; ++step) {
    float* row = matrix.row(step / 2);
    for (std::size_t earlier = 0; earlier < step / 2; ++earlier) {
      const float* other = matrix.row(earlier);
      const float overlap = std::transform_reduce(row, row + size, other, 0.0F);
      for (std::size_t index = 0; index < size; ++index) row[index] -= overlap * other[index];
    }
    const float norm = std::sqrt(std::transform_reduce(row, row + size, row, 0.0F));
    for (std::size_t index = 0; index < size; ++index)
      row[index] = norm > 1e-12F ? row[index] / norm : 0;
  }
}

// Smoothed and rotated, and scaled so that the median token has unit norm. Louder tokens are held
// back: the first of a text can be so loud that the others would be lost in its rounding.
Matrix prepared(const Kernels& kernels, const FloatRows& inputs, std::span<const float> smoothing) {
  Matrix tokens{inputs.rows, smoothing.size()};
  std::vector<float> norms;
  for (std::size_t index = 0; index < inputs.rows; ++index) {
    float* row = tokens.row(index);
    std::copy_n(inputs.values + index * inputs.stride, inputs.columns, row);
    kernels.hadamard(row, smoothing.data(), tokens.columns, hadamard_block_for(tokens.columns),
                     row);
    norms.push_back(std::sqrt(kernels.sum_squares(row, tokens.columns)));
  }
  std::vector<float> sorted = norms;
  std::ranges::sort(sorted);
  const float median = std::max(sorted[sorted.size() / 2], 1e-20F);
  for (std::size_t index = 0; index < inputs.rows; ++index) {
    kernels.scale(tokens.row(index), 1 / std::max(median, norms[index] / kLoudest), nullptr,
                  tokens.columns, tokens.row(index));
  }
  return tokens;
}

}  // namespace

InputDirections find_directions(const Kernels& kernels, ThreadPool& pool, const FloatRows& inputs,
                                std::span<const float> smoothing) {
  const std::size_t rank = std::min({kMaxRank, kMaxDirectionFloats / smoothing.size(),
                                     inputs.rows / 4, smoothing.size() / 4}) /
                           kRankUnit * kRankUnit;
  if (rank == 0) return {};
  const Matrix tokens = prepared(kernels, inputs, smoothing);
  const Matrix columns = transposed(tokens);

  // Subspace iteration, on mixtures of tokens.
  Matrix mixtures{rank, tokens.rows};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): files must be reproducible.
  for (float& value : mixtures.values) value = random() % 2 == 0 ? 1 : -1;
  for (int iteration = 0; iteration < 2; ++iteration) {
    mixtures = product(kernels, pool, product(kernels, pool, mixtures, columns), tokens);
    orthonormalise(mixtures);
  }

  // Twice what each direction would have if all were alike, since so few tokens overstate the
  // strong ones.
  return {rank, transposed(product(kernels, pool, mixtures, columns)).values,
          2 * static_cast<double>(tokens.rows) / static_cast<double>(tokens.columns)};
}

// The inputs and their transpose, the directions and theirs, and two sets of mixtures.
std::size_t find_directions_bytes(std::size_t rows, std::size_t columns) {
  return 2 * sizeof(float) * (rows * padded_width(columns) + kMaxDirectionFloats + kMaxRank * rows);
}

Feedback feedback_for(const InputDirections& inputs) {
  const std::size_t rank = inputs.rank;
  Feedback feedback{rank, inputs.directions, std::vector<float>(inputs.directions.size())};
  // Column j's gains are (damping x I + the sum of u u' from j on)^-1 u. Going backwards, each
  // column updates that inverse by Sherman and Morrison's formula.
  std::vector<double> inverse(rank * rank);
  for (std::size_t index = 0; index < rank; ++index)
    inverse[index * rank + index] = 1 / inputs.damping;
  std::vector<double> image(rank);
  for (std::size_t end = inputs.directions.size(); end > 0; end -= rank) {
    const float* direction = &inputs.directions[end - rank];
    std::ranges::fill(image, 0.0);
    for (std::size_t row = 0; row < rank; ++row) {
      for (std::size_t column = 0; column < rank; ++column) {
        image[column] += inverse[row * rank + column] * direction[row];
      }
    }
    const double shrink = 1 / std::inner_product(image.begin(), image.end(), direction, 1.0);
    for (std::size_t row = 0; row < rank; ++row) {
      const double gain = image[row] * shrink;
      feedback.gains[end - rank + row] = static_cast<float>(gain);
      for (std::size_t column = 0; column < rank; ++column) {
        inverse[row * rank + column] -= gain * image[column];
      }
    }
  }
  return feedback;
}

}  // namespace sedum
