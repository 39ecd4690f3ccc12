// Sedum's own integer weights times int8 activations. Activations have one scale for a whole
// row, and a group's sub-scale is an integer, so a whole dot product is one exact int32 sum. Its
// order cannot matter, and a row gives the same bits on every path, alone or in a batch.
//
// Up to kMaxGemvRows rows go to integer_gemv.h. More are bound by arithmetic, and are multiplied as
// BLAS does it: a tile or two of weights are packed into a scratch panel, in the form that the
// multiply instruction wants, and the panel is multiplied by all the rows, one register tile at a
// time. Packing on each call costs little beside many rows. Repacking at load, as llama.cpp does,
// would replace the file's clean mapped pages with a private copy.
//
// `Gemm` is the kernel for the set's multiply instruction. It derives from a RegisterTile, and has:
//
//   pack_tile<Format>        Writes one stored tile into the panel.
//   multiply<Rows, Format>   Gives the int32 sums of the panel and up to kRows rows, as kVectors
//                            vectors for each row. It calls on_group() once for each group.
//   multiplied_as(format)    The Format that `multiply` is given. Those with one kind of panel
//   share it. kInputRun                The rows of a register tile are interleaved in runs of this
//   many
//                            columns, so that one pointer walks all their activations.
//   kInputBias               What `quantize` adds to each activation's code.
#pragma once

#include "kernels/generic/integer_gemv.h"

namespace sedum {

template <typename Isa, typename Gemm>
struct IntegerMatmul {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  static constexpr std::size_t kRows = Gemm::kRows;
  static constexpr std::size_t kOutputs = Gemm::kOutputs;
  static constexpr std::size_t kTilesPerPanel = kOutputs / kTileRows;

  static void quantize(const float* values, const Activations& to, std::size_t row) {
    const std::size_t width = to.groups * kGroupSize;
    const float absmax = V::absmax_of(values, width);
    const Floats inverse = V::inverse_scale(absmax, 127);
    to.scales[row] = absmax / 127;
    if (to.rows <= kMaxGemvRows) return IntegerGemv<Isa>::quantize(values, inverse, to, row);

    constexpr std::size_t kRun = Gemm::kInputRun;
    std::uint8_t* codes = to.codes + row / kRows * kRows * width + row % kRows * kRun;
    Ints sums{};
    for (std::size_t start = 0; start < width; start += kGroupSize, codes += kRows * kGroupSize) {
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kGroupSize; offset += V::kLanes) {
        const Ints code = V::to_codes(V::load(values + start + offset), inverse);
        V::store_low_bytes(codes + offset / kRun * kRows * kRun + offset % kRun,
                           code + Gemm::kInputBias);
        sums += code;
      }
    }
    to.totals[row] = V::reduce_sum(sums);
  }

  // Where the current panel came from. While it is multiplied, the stored weights of the next are
  // prefetched, `prefetch_step` bytes for each group, so that packing does not wait for memory.
  struct PanelCursor {
    std::size_t output;
    const std::uint8_t* tiles;
    std::size_t tile_stride;
    const std::uint8_t* next_weights;
    std::size_t prefetch_step;
  };

  template <std::size_t Rows, IntegerFormat Format>
  __attribute__((noinline)) static void multiply_tile(const Product& product,
                                                      const Activations& input, PanelCursor& cursor,
                                                      std::size_t first_row) {
    const std::uint8_t* next_weights = cursor.next_weights;
    const std::size_t step = cursor.prefetch_step;
    const auto prefetch = [&] {
      for (std::size_t offset = 0; offset < step; offset += kLineBytes) {
        __builtin_prefetch(next_weights + offset, 0, 2);
      }
      next_weights += step;
    };
    for (std::size_t output = 0; output < kOutputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, first_row, cursor.output + output);
    }
    Ints totals[Gemm::kVectors][Rows];
    Gemm::template multiply<Rows, Format>(product.panel,
                                          input.codes + first_row * input.groups * kGroupSize,
                                          input.totals + first_row, input.groups, prefetch, totals);
    cursor.next_weights = next_weights;

    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < Gemm::kVectors; ++vector) {
      const std::uint8_t* scales = cursor.tiles + vector / V::kLineVectors * cursor.tile_stride +
                                   vector % V::kLineVectors * V::kBytes;
      write_outputs<Isa, Rows>(product, input, first_row, cursor.output + vector * V::kLanes,
                               scales, [&](std::size_t row) { return totals[vector][row]; });
    }
  }

  template <IntegerFormat Format>
  static void multiply(const Product& product, const Activations& input) {
    if (input.rows <= kMaxGemvRows) {
      return dispatch_count<kMaxGemvRows>(input.rows, [&]<std::size_t Rows>(Count<Rows>) {
        IntegerGemv<Isa>::template multiply<Rows, Format>(product, input);
      });
    }

    constexpr IntegerFormat kPanelFormat = Gemm::multiplied_as(Format);
    const std::size_t groups = input.groups;
    const std::size_t tile_stride = tile_bytes(Format, groups);
    const std::size_t stored_bytes = kTilesPerPanel * tile_stride;
    const std::size_t prefetches = (input.rows + kRows - 1) / kRows * groups;
    for (std::size_t output = 0; output < product.outputs; output += kOutputs) {
      const std::uint8_t* tiles = product.weights + output / kTileRows * tile_stride;
      // The last panel may lack a tile. Its stale bytes are multiplied, and the sums are dropped.
      for (std::size_t tile = 0; tile < kTilesPerPanel; ++tile) {
        if (output + tile * kTileRows >= product.outputs) break;
        Gemm::template pack_tile<Format>(tiles + tile * tile_stride, groups, tile, product.panel);
      }
      PanelCursor cursor{output, tiles, tile_stride, tiles + stored_bytes,
                         stored_bytes / prefetches + 1};
      for (std::size_t row = 0; row < input.rows; row += kRows) {
        dispatch_count<kRows>(input.rows - row, [&]<std::size_t Rows>(Count<Rows>) {
          multiply_tile<Rows, kPanelFormat>(product, input, cursor, row);
        });
      }
    }
  }
};

}  // namespace sedum
