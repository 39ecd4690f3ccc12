// int4 and int8 weights times int8 activations. Every path forms the same exact integers, so a
// row's result does not depend on how many rows it came with.
//
// For many rows, a panel of weights is expanded once and then meets every tile of rows. Those tiles
// are packed as [run][row][a run of inputs], so that one pointer walks a whole tile.
#pragma once

#include "kernels/generic/few_rows.h"

namespace sedum {

template <typename Isa, typename Panel>
struct IntegerProduct {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  static constexpr std::size_t kRows = Panel::kRows;
  static constexpr std::size_t kOutputs = Panel::kTiles * kTileRows;
  static_assert(kRowsPerPack % kRows == 0 && kPanelRows % kOutputs == 0);

  static void quantize(const float* values, const Activations& to, std::size_t row) {
    const std::size_t width = to.groups * kGroupSize;
    const float peak = V::peak_of(values, width);
    const Floats inverse = V::inverse_step(peak, 127);
    to.scales[row] = peak / 127;
    if (to.rows <= kFewRows) return FewRows<Isa>::quantize(values, inverse, to, row);

    constexpr std::size_t kRun = Panel::kInputRun;
    std::uint8_t* codes = to.codes + row / kRows * kRows * width + row % kRows * kRun;
    Ints sums{};
    for (std::size_t start = 0; start < width; start += kGroupSize, codes += kRows * kGroupSize) {
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kGroupSize; offset += V::kLanes) {
        const Ints code = V::to_codes(V::load(values + start + offset), inverse);
        V::store_low_bytes(codes + offset / kRun * kRows * kRun + offset % kRun,
                           code + Panel::kInputBias);
        sums += code;
      }
    }
    to.totals[row] = V::sum_of(sums);
  }

  // The panel's place in the product, and the stretch of the next panel still to be prefetched.
  struct Cursor {
    std::size_t output;
    const std::uint8_t* tiles;
    std::size_t tile_bytes;
    const std::uint8_t* ahead;
    std::size_t ahead_step;
  };

  template <std::size_t Rows, bool Int8>
  __attribute__((noinline)) static void multiply_tile(const Product& product,
                                                      const Activations& input, Cursor& cursor,
                                                      std::size_t first_row) {
    const std::uint8_t* ahead = cursor.ahead;
    const std::size_t step = cursor.ahead_step;
    const auto prefetch = [&] {
      for (std::size_t offset = 0; offset < step; offset += kLineBytes) {
        __builtin_prefetch(ahead + offset, 0, 2);
      }
      ahead += step;
    };
    for (std::size_t output = 0; output < kOutputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, first_row, cursor.output + output);
    }
    Ints totals[Panel::kVectors][Rows];
    Panel::template multiply<Rows, Int8>(product.panel,
                                         input.codes + first_row * input.groups * kGroupSize,
                                         input.totals + first_row, input.groups, prefetch, totals);
    cursor.ahead = ahead;

    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < Panel::kVectors; ++vector) {
      const std::uint8_t* scales =
          cursor.tiles + vector / V::kParts * cursor.tile_bytes + vector % V::kParts * V::kBytes;
      write_outputs<Isa, Rows>(product, input, first_row, cursor.output + vector * V::kLanes,
                               scales, [&](std::size_t row) { return totals[vector][row]; });
    }
  }

  template <bool Int8>
  static void multiply(const Product& product, const Activations& input) {
    if (input.rows <= kFewRows) {
      return with_count<kFewRows>(input.rows, [&]<std::size_t Rows>(Count<Rows>) {
        if constexpr (Int8) return FewRows<Isa>::template multiply_int8<Rows>(product, input);
        FewRows<Isa>::template multiply_int4<Rows>(product, input);
      });
    }

    const std::size_t groups = input.groups;
    const std::size_t tile_bytes = Int8 ? tile_bytes(kInt8Format, groups) : tile_bytes(kInt4Format, groups);
    const std::size_t panel_source = Panel::kTiles * tile_bytes;
    const std::size_t prefetches = (input.rows + kRows - 1) / kRows * groups;
    for (std::size_t output = 0; output < product.outputs; output += kOutputs) {
      const std::uint8_t* tiles = product.weights + output / kTileRows * tile_bytes;
      // A panel with a tile missing multiplies whatever was there, and does not write it.
      for (std::size_t tile = 0; tile < Panel::kTiles; ++tile) {
        if (output + tile * kTileRows >= product.outputs) break;
        (Int8 ? Panel::expand_int8 : Panel::expand_int4)(tiles + tile * tile_bytes, groups, tile,
                                                         product.panel);
      }
      Cursor cursor{output, tiles, tile_bytes, tiles + panel_source, panel_source / prefetches + 1};
      for (std::size_t row = 0; row < input.rows; row += kRows) {
        with_count<kRows>(input.rows - row, [&]<std::size_t Rows>(Count<Rows>) {
          multiply_tile<Rows, Int8>(product, input, cursor, row);
        });
      }
    }
  }
};

}  // namespace sedum
