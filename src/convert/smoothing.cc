#include "convert/smoothing.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace sedum {
namespace {

// Relative to the typical column, and with a floor: one that the short text never woke may still be
// used, and a column of zeros must not divide by zero.
std::vector<double> relative(std::span<const double> squares) {
  constexpr double kFloor = 0.02;
  std::vector<double> result(squares.begin(), squares.end());
  const auto middle = result.begin() + std::ssize(result) / 2;
  std::ranges::nth_element(result, middle);
  const double typical = std::max({*middle, std::ranges::max(squares) * 1e-12, 1e-60});
  std::ranges::transform(squares, result.begin(),
                         [&](double square) { return square / typical + kFloor; });
  return result;
}

}  // namespace

std::vector<double> column_mean_squares(const FloatRows& rows) {
  std::vector<double> squares(rows.columns);
  for (std::size_t row = 0; row < rows.rows; ++row) {
    for (std::size_t column = 0; column < rows.columns; ++column) {
      const double value = rows.values[row * rows.stride + column];
      squares[column] += value * value;
    }
  }
  for (double& square : squares) square /= static_cast<double>(rows.rows);
  return squares;
}

std::vector<float> smoothing_scales(std::span<const double> multiplied,
                                    std::span<const double> divided, std::size_t width) {
  const std::vector<double> below = relative(multiplied);
  const std::vector<double> above = relative(divided);
  std::mt19937 signs(1);  // NOLINT(bugprone-random-generator-seed): files must be reproducible.
  std::vector<float> factors(width, 1);
  for (std::size_t column = 0; column < below.size(); ++column) {
    const double size = std::sqrt(std::sqrt(above[column] / below[column]));
    factors[column] = static_cast<float>(signs() % 2 == 0 ? size : -size);
  }
  return factors;
}

std::vector<float> inverses_of(std::span<const float> smoothing) {
  std::vector<float> inverses(smoothing.size());
  std::ranges::transform(smoothing, inverses.begin(), [](float factor) { return 1 / factor; });
  return inverses;
}

}  // namespace sedum
