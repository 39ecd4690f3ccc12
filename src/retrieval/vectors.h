// Vector search. Passages' vectors are stored as the int8 tiles of a linear layer, so an exact
// search is one matrix product with the engine's own kernels. An approximate index such as HNSW
// was rejected: it would be faster only beyond a million passages, and would miss some results.
#pragma once

#include <limits>
#include <map>
#include <span>
#include <vector>

#include "kernels/table.h"
#include "retrieval/database.h"

namespace sedum::retrieval {

// Scores are held in an array by passage id. This marks an id that is not in use, or no match.
inline constexpr float kNoScore = -std::numeric_limits<float>::infinity();

struct QuantisedVector {
  float scale = 0;  // Zero means that there is none.
  std::vector<std::int8_t> codes;
};

QuantisedVector quantise(std::span<const float> values);

// Gathers one transaction's changes, so that each block is written once if memory allows.
class VectorWriter {
 public:
  VectorWriter(Database& database, std::size_t dimensions)
      : database_(database), dimensions_(dimensions) {}

  Status set(std::int64_t id, const QuantisedVector& vector);
  Status erase(std::int64_t id) { return set(id, {}); }
  Status flush();

 private:
  Database& database_;
  std::size_t dimensions_;
  std::map<std::int64_t, std::vector<std::uint8_t>> blocks_;
};

// The query's dot product with the vector of each id below `ids`.
Result<std::vector<float>> score_vectors(Database& database, const Kernels& kernels,
                                         std::span<const float> query, std::size_t ids);

}  // namespace sedum::retrieval
