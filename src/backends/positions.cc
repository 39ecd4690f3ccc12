#include "backends/positions.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/portable_math.h"

namespace sedum {
namespace {

void make_sum_one(std::vector<Term>& terms) {
  float total = 0;
  for (const Term& term : terms) total += term.weight;
  for (Term& term : terms) term.weight /= total;
}

std::vector<Term> resized_along(std::size_t place, std::size_t size, std::size_t side) {
  const float ratio = static_cast<float>(side) / static_cast<float>(size);
  const float centre = ratio * (static_cast<float>(place) + 0.5F);
  std::vector<Term> terms;
  for (std::size_t source = 0; source < side; ++source) {
    const float distance = std::abs(static_cast<float>(source) + 0.5F - centre);
    const float weight = 1 - distance / std::max(ratio, 1.0F);
    if (weight > 0) terms.push_back({source, weight});
  }
  make_sum_one(terms);
  return terms;
}

// The two neighbours of a place, when the first and the last of `size` fall on those of `side`.
std::vector<Term> interpolated_along(std::size_t place, std::size_t size, std::size_t side) {
  const float source = static_cast<float>(place * (side - 1)) /
                       static_cast<float>(std::max<std::size_t>(size - 1, 1));
  const auto before = static_cast<std::size_t>(source);
  const float past = source - static_cast<float>(before);
  return {{before, 1 - past}, {std::min(before + 1, side - 1), past}};
}

std::vector<Term> along_both_axes(decltype(resized_along) along_one, std::size_t patch, Grid grid,
                                  std::size_t side) {
  const std::vector<Term> across = along_one(patch % grid.width, grid.width, side);
  std::vector<Term> terms;
  for (const Term& down : along_one(patch / grid.width, grid.height, side)) {
    for (const Term& along : across)
      terms.push_back({down.row * side + along.row, down.weight * along.weight});
  }
  return terms;
}

}  // namespace

std::vector<Term> resized_position(std::size_t patch, Grid grid, std::size_t side) {
  return along_both_axes(resized_along, patch, grid, side);
}

std::vector<Term> grid_position(const ops::GridPositionEmbedding& op, std::size_t cell, Grid grid) {
  if (op.kind == ops::GridPositionEmbedding::Kind::kInterpolated)
    return along_both_axes(interpolated_along, cell, grid, op.side);
  return {{cell % grid.width, 1}, {op.side + cell / grid.width, 1}};
}

std::size_t patch_in_square(std::size_t square, std::size_t member, Grid grid, std::size_t side) {
  const std::size_t across = grid.width / side;
  return (square / across * side + member / side) * grid.width + square % across * side +
         member % side;
}

void write_angles(const RopeTable& table, const Coordinates& place, std::size_t context,
                  float* out) {
  const std::vector<float>& frequencies = table.frequencies_for(context);
  const float magnitude = table.magnitude_at(place);
  for (std::size_t pair = 0; pair < table.pairs(); ++pair) {
    const float angle = table.position_for(pair, place) * frequencies[pair];
    out[pair] = portable::cos(angle) * magnitude;
    out[table.pairs() + pair] = portable::sin(angle) * magnitude;
  }
}

void write_relative_position(float distance, const std::vector<float>& frequencies, float* out) {
  for (const float frequency : frequencies) {
    *out++ = std::sin(distance * frequency);
    *out++ = std::cos(distance * frequency);
  }
}

std::size_t distance_bucket(std::size_t query, std::size_t key) {
  // Where each bucket after the first starts: 8 x 2^(n / 2), rounded up, from 8 on.
  constexpr std::array<std::size_t, kDistanceBuckets / 2 - 1> kStarts = {
      1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91};
  const std::size_t distance = key > query ? key - query : query - key;
  const std::size_t bucket = std::ranges::upper_bound(kStarts, distance) - kStarts.begin();
  return key > query ? bucket + kDistanceBuckets / 2 : bucket;
}

std::vector<Term> pooled_rows(Pooling pooling, std::size_t first, std::size_t end) {
  if (pooling == Pooling::kFirst) return {{first, 1}};
  if (pooling == Pooling::kLast) return {{end - 1, 1}};
  const float even = 1 / std::sqrt(static_cast<float>(end - first));
  std::vector<Term> terms;
  for (std::size_t row = first; row < end; ++row)
    terms.push_back({row, pooling == Pooling::kWeightedMean ? static_cast<float>(row + 1) : even});
  if (pooling != Pooling::kMeanOverRoot) make_sum_one(terms);
  return terms;
}

}  // namespace sedum
