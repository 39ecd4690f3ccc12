// Arithmetic on positions that every back end must do alike.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.h"

namespace sedum {

struct Term {
  std::size_t row;
  float weight;
};

// The rows of a table on a square grid that make up one patch's, when the table is resized to
// `grid`. The filter is a triangle, widened when shrinking.
std::vector<Term> resized_position(std::size_t patch, Grid grid, std::size_t side);

// The rows of the table that make up one cell's.
std::vector<Term> grid_position(const ops::GridPositionEmbedding& op, std::size_t cell, Grid grid);

// The `member`th patch, in reading order, of the `square`th square of patches with this side.
std::size_t patch_in_square(std::size_t square, std::size_t member, Grid grid, std::size_t side);

// Each pair's cosine, and then each pair's sine, in a conversation with this context.
void write_angles(const RopeTable& table, const Coordinates& place, std::size_t context,
                  float* out);

// A row of ops::RelativePositions.
void write_relative_position(float distance, const std::vector<float>& frequencies, float* out);

// MPNet's: one bucket for each of the nearest distances, and then wider and wider ones.
std::size_t distance_bucket(std::size_t query, std::size_t key);

// The rows of a sequence whose weighted sum is its pooling, or whose maximum is. Positions are
// counted within the sequence, and `first` is the first that is pooled.
std::vector<Term> pooled_rows(Pooling pooling, std::size_t first, std::size_t end);

}  // namespace sedum
