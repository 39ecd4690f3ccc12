#include <cmath>

#include "quant/decode.h"
#include "support/kernel_sets.h"

namespace sedum {
namespace {

constexpr std::size_t kOutputs = 21;
constexpr std::size_t kColumns = 512;

class GgufMatmulKernel : public OnEverySet {
 protected:
  // Random codes and sub-scales, as a file of the type could hold them, or the largest codes.
  std::vector<std::uint8_t> random_tiles(const BlockType& type, bool extreme) {
    const BlockLayout& layout = type.layout;
    std::vector<std::uint8_t> tiles(encoded_bytes(tiles_encoding(type), kOutputs, kColumns));
    std::vector<std::uint8_t> packed(type.packed_bytes);
    Block block;
    for (std::size_t part = 0; part < tiles.size(); part += places_of(layout).end) {
      for (std::size_t lane = 0; lane < kTileRows; ++lane) {
        const std::uint8_t largest = layout.kind == CodeKind::k8Bits ? 0x80 : 0xFF;
        for (std::uint8_t& byte : packed) byte = extreme ? largest : random_();
        type.unpack(packed.data(), block);
        block.scale = 0x2000 + random_() % 0x1000;
        block.floor = layout.has_floors ? 0xA000 + random_() % 0x1000 : 0;
        store_in_tile(layout, block, lane, &tiles[part]);
      }
    }
    return tiles;
  }

  static std::vector<float> multiply(const Kernels& set, const BlockType& type,
                                     const std::vector<std::uint8_t>& tiles,
                                     std::span<const float> inputs) {
    const std::size_t rows = inputs.size() / kColumns;
    const Guarded weights(tiles);
    const Guarded<ScaledGroup> groups(inputs.size() / kGroupSize);
    const ScaledRows scaled{rows, kColumns / kGroupSize, groups.data()};
    for (std::size_t row = 0; row < rows; ++row)
      set.quantize_groups(&inputs[row * kColumns], scaled, row);
    const Guarded bias(std::vector<float>(kOutputs, 1));
    const Guarded out(std::vector<float>(rows * kOutputs, 2));
    set.multiply_blocks({weights.data(), kOutputs, out.data(), kOutputs, bias.data(), out.data()},
                        type.layout, scaled);
    return out.values();
  }
};
SEDUM_ON_EVERY_SET(GgufMatmulKernel);

TEST_P(GgufMatmulKernel, MatchesTheScalarSetAndTheDefinition) {
  for (const BlockType& type : kBlockTypes) {
    for (const bool extreme : {false, true}) {
      SCOPED_TRACE(type.tiles_name);
      const std::vector<std::uint8_t> tiles = random_tiles(type, extreme);
      // Each group has an absolute maximum of 127, so quantising these loses nothing.
      std::vector<float> inputs(5 * kColumns, -127);
      for (std::size_t index = 0; index < inputs.size() && !extreme; ++index) {
        if (index % kGroupSize != 0) inputs[index] += static_cast<float>(random_() % 255);
      }
      const std::vector<float> actual = multiply(kernels(), type, tiles, inputs);
      ASSERT_EQ(actual, multiply(kScalarKernels, type, tiles, inputs));

      std::vector<float> weights(kColumns);
      for (std::size_t index = 0; index < actual.size(); ++index) {
        decode_row({tiles_encoding(type), kOutputs, kColumns, tiles.data()}, index % kOutputs,
                   weights.data());
        double exact = 3;
        double magnitude = 0;
        for (std::size_t column = 0; column < kColumns; ++column) {
          const double term = weights[column] * inputs[index / kOutputs * kColumns + column];
          exact += term;
          magnitude += std::abs(term);
        }
        ASSERT_NEAR(actual[index], exact, 1e-6 * magnitude);
      }
    }
  }
}

TEST_P(GgufMatmulKernel, GivesARowTheSameBitsAloneAndAmongMany) {
  const BlockType& type =
      *info_of(encoding_named("q6_k-tiles").value_or(Encoding::kBlockTiles)).blocks;
  const std::vector<std::uint8_t> tiles = random_tiles(type, false);
  const std::vector<float> inputs = random_floats(141 * kColumns, /*outliers=*/true);
  const std::vector<float> together = multiply(kernels(), type, tiles, inputs);
  for (const std::size_t row : {0, 3, 135, 136, 140}) {
    ASSERT_EQ(
        multiply(kernels(), type, tiles, std::span(inputs).subspan(row * kColumns, kColumns)),
        std::vector(together.data() + row * kOutputs, together.data() + (row + 1) * kOutputs));
  }
}

}  // namespace
}  // namespace sedum
