#include "retrieval/vectors.h"

#include <algorithm>
#include <cmath>

#include "quant/layout.h"

namespace sedum::retrieval {
namespace {

// Enough to make a row's overhead small, and few enough to stay in the cache once it is read.
constexpr std::size_t kBlockVectors = 64;
static_assert(kTileRows == 16 && kGroupSize == 32 && kQuad == 4,
              "indexes are stored in this layout, so a change to it is a new format version");
constexpr std::string_view kBadBlock = "a block of vectors has the wrong size or number";

class BlockShape {
 public:
  explicit BlockShape(std::size_t dimensions) : groups_(divide_up(dimensions, kGroupSize)) {}

  std::size_t groups() const { return groups_; }
  std::size_t bytes() const { return tile_offset(kBlockVectors); }
  std::size_t scale_offset(std::size_t row) const {
    return tile_offset(row) + row % kTileRows * sizeof(float);
  }
  std::size_t code_offset(std::size_t row, std::size_t column) const {
    return tile_offset(row) + kTileScaleBytes + column / kQuad * kLineBytes +
           row % kTileRows * kQuad + column % kQuad;
  }

 private:
  std::size_t tile_offset(std::size_t row) const {
    return row / kTileRows * tile_bytes(kInt8Format, groups_);
  }

  std::size_t groups_;
};

}  // namespace

QuantisedVector quantise(std::span<const float> values) {
  float peak = std::numeric_limits<float>::epsilon();
  for (const float value : values) peak = std::max(peak, std::abs(value));
  QuantisedVector vector{.scale = peak / 127};
  vector.codes.reserve(values.size());
  for (const float value : values) {
    vector.codes.push_back(static_cast<std::int8_t>(std::lrint(value / vector.scale)));
  }
  return vector;
}

Status VectorWriter::set(std::int64_t id, const QuantisedVector& vector) {
  const BlockShape shape(dimensions_);
  const auto number = static_cast<std::int64_t>(id / kBlockVectors);
  if (!blocks_.contains(number) && blocks_.size() * shape.bytes() > database_.batch_bytes()) {
    SEDUM_TRY(flush());
  }
  std::vector<std::uint8_t>& block = blocks_[number];
  if (block.empty()) {
    block.resize(shape.bytes());
    SEDUM_TRY(database_.for_rows("SELECT tiles FROM vectors WHERE block = ?", {number},
                                 [&](const Row& row) {
                                   const Bytes stored = row.blob(0);
                                   block.assign(stored.begin(), stored.end());
                                 }));
    if (block.size() != shape.bytes()) return database_.damaged(kBadBlock);
  }

  const std::size_t row = id % kBlockVectors;
  std::memcpy(&block[shape.scale_offset(row)], &vector.scale, sizeof vector.scale);
  for (std::size_t column = 0; column < dimensions_; ++column) {
    block[shape.code_offset(row, column)] = column < vector.codes.size() ? vector.codes[column] : 0;
  }
  return {};
}

Status VectorWriter::flush() {
  for (const auto& [number, block] : blocks_) {
    const bool is_empty = std::ranges::all_of(block, [](std::uint8_t byte) { return byte == 0; });
    SEDUM_TRY(is_empty ? database_.run("DELETE FROM vectors WHERE block = ?", {number})
                       : database_.run("REPLACE INTO vectors(block, tiles) VALUES(?, ?)",
                                       {number, Bytes(block)}));
  }
  blocks_.clear();
  return {};
}

Result<std::vector<float>> score_vectors(Database& database, const Kernels& kernels,
                                         std::span<const float> query, std::size_t ids) {
  const BlockShape shape(query.size());
  std::vector<float> padded(query.begin(), query.end());
  padded.resize(shape.groups() * kGroupSize);
  std::vector<std::uint8_t> codes(padded.size() * kRowsPerPack);
  std::vector<std::uint32_t> group_offsets(shape.groups());
  float scale = 0;
  std::uint32_t total = 0;
  const Activations input{.rows = 1,
                          .groups = shape.groups(),
                          .codes = codes.data(),
                          .scales = &scale,
                          .totals = &total,
                          .group_offsets = group_offsets.data()};
  kernels.quantize(padded.data(), input, 0);

  const std::size_t blocks = divide_up(ids, kBlockVectors);
  std::vector<float> scores(blocks * kBlockVectors, kNoScore);
  bool is_whole = true;
  SEDUM_TRY(database.for_rows("SELECT block, tiles FROM vectors", {}, [&](const Row& stored) {
    const auto number = static_cast<std::uint64_t>(stored.integer(0));
    const Bytes tiles = stored.blob(1);
    is_whole = is_whole && number < blocks && tiles.size() == shape.bytes();
    if (!is_whole) return;

    float* out = &scores[number * kBlockVectors];
    kernels.multiply_integers[kInt8Format.index](
        {.weights = tiles.data(), .outputs = kBlockVectors, .out = out, .stride = kBlockVectors},
        input);
    for (std::size_t row = 0; row < kBlockVectors; ++row) {
      const bool is_used = read_unaligned<float>(&tiles[shape.scale_offset(row)]) != 0;
      if (!is_used || !std::isfinite(out[row])) out[row] = kNoScore;
    }
  }));
  if (!is_whole) return database.damaged(kBadBlock);
  scores.resize(ids);
  return scores;
}

}  // namespace sedum::retrieval
