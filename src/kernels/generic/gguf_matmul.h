// Weights imported from GGUF (Q4_0, Q4_K, Q6_K and the rest) times int8 activations. The codes and
// scales are llama.cpp's, and the arithmetic is that of its Q4_1 kernel: an integer dot product for
// each group of 32 columns, scaled in floats. But the weights are interleaved in tiles of 16
// outputs, so each lane is one output, and one template serves every type through its BlockLayout.
//
// Because each group has float scales, an integer sum cannot run over the whole input as it does in
// integer_matmul.h, and no panel is packed. One group of a tile is unpacked into registers and
// multiplied by each row, while the rows' float totals stay in the L1 cache. One row and many take
// the same steps, and so give the same bits.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct GgufMatmul {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  static constexpr std::size_t kLanes = V::kLanes;
  static constexpr std::size_t kRowsPerPass = 136;  // Whose totals are on the stack at once.
  // Rows are interleaved to hide the latency of the dot products.
  static constexpr std::size_t kInterleavedRows = V::kRegisters == 32 ? 4 : 3;
  static constexpr std::size_t kPrefetchBytes = 4096;

  using Totals = float[kTileRows];

  static void quantize(const float* values, const ScaledRows& to, std::size_t row) {
    for (std::size_t index = 0; index < to.groups; ++index, values += kGroupSize) {
      ScaledGroup& group = to.values[index * to.rows + row];
      const float absmax = V::absmax_of(values, kGroupSize);
      const Floats inverse = V::inverse_scale(absmax, 127);
      Ints half_sums[2] = {};
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kGroupSize; offset += kLanes) {
        const Ints codes = V::to_codes(V::load(values + offset), inverse);
        V::store_low_bytes(group.codes + offset, codes);
        half_sums[2 * offset / kGroupSize] += codes;
      }
      const std::uint32_t sums[2] = {V::reduce_sum(half_sums[0]), V::reduce_sum(half_sums[1])};
      const float scale = absmax / 127;
      const auto scaled = [&](std::uint32_t sum) {
        return static_cast<float>(static_cast<std::int32_t>(sum)) * scale;
      };
      group.scale = scale;
      group.dot_offset = 0 - (sums[0] + sums[1]) * V::kSignedDotBias;
      group.sums[0] = scaled(sums[0]);
      group.sums[1] = scaled(sums[1]);
      group.sums[2] = scaled(sums[0] + sums[1]);
    }
  }

  // The weights of one vector of outputs over one group, in registers. A weight is scale x code +
  // offset, where the scale and the offset are shared by a run of 16 or 32 columns.
  template <CodeKind Kind>
  struct UnpackedGroup {
    static constexpr std::size_t kRuns = kGroupSize / run_of(Kind);
    static constexpr std::size_t kQuadsPerRun = kQuadsPerGroup / kRuns;
    static constexpr bool kSigned = Kind == CodeKind::k8Bits || Kind == CodeKind::kTable;

    Ints codes[kQuadsPerGroup];
    Floats scales[kRuns];
    Floats offsets[kRuns];

    // One quad's bits from a plane of `Bits` bits a code, moved to bit `Place` of each byte.
    template <std::size_t Bits, std::size_t Place>
    static SEDUM_INLINE Ints extract_bits(const std::uint8_t* plane, std::size_t quad) {
      const Ints line = V::load_ints(plane + quad * Bits / 8 * kLineBytes);
      const std::size_t shift = quad * Bits % 8;
      if constexpr (Bits == 8) return line;
      if (Bits == 4 && shift == 4) return V::high_nibbles(line);
      constexpr std::uint32_t kMask = ((1U << Bits) - 1) * 0x01010101U << Place;
      return (shift >= Place ? line >> (shift - Place) : line << (Place - shift)) & kMask;
    }

    SEDUM_INLINE void load_codes(const std::uint8_t* lines, const std::int8_t* table) {
      constexpr std::size_t kLowBits = low_bits_of(Kind);
      SEDUM_UNROLL
      for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
        codes[quad] = extract_bits<kLowBits, 0>(lines, quad);
        if constexpr (bits_of(Kind) > kLowBits) {
          codes[quad] |=
              extract_bits<bits_of(Kind) - kLowBits, kLowBits>(lines + kLowBits * kLineBytes, quad);
        }
        if constexpr (Kind == CodeKind::kTable) codes[quad] = V::look_up(table, codes[quad]);
      }
    }

    SEDUM_INLINE void load_scales(const BlockLayout& layout, const BlockPlaces& places,
                                  const std::uint8_t* block, std::size_t group, std::size_t lane) {
      SEDUM_UNROLL
      for (std::size_t run = 0; run < kRuns; ++run) {
        const auto load = [&](std::size_t f16_offset, std::size_t int8_offset) {
          const Floats block_scale = V::load_f16(block + f16_offset + 2 * lane);
          if (!layout.has_sub_scales) return block_scale;
          const std::size_t index = (group * kRuns + run) * kTileRows + lane;
          return block_scale * V::to_floats(V::load_int8(block + int8_offset + index));
        };
        scales[run] = load(0, places.sub_scales);
        offsets[run] = layout.has_floors ? -load(places.floors, places.sub_floors)
                                         : scales[run] * static_cast<float>(-layout.zero);
      }
    }

    // The integer dot products of one run. Codes of up to 4 bits can be summed in 16 bits.
    template <std::size_t Rows>
    SEDUM_INLINE void dot_run(const ScaledGroup* inputs, std::size_t run,
                              Ints (&sums)[Rows]) const {
      typename V::GroupSums group_sums[Rows] = {};
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        sums[row] =
            kSigned && V::kSignedDotBias != 0 ? V::splat_quad(&inputs[row].dot_offset) : Ints{};
      }
      constexpr bool kUseGroupDot = !kSigned && bits_of(Kind) <= 4 && V::kGroupDotIsCheaper;
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kQuadsPerRun; ++offset) {
        const std::size_t quad = run * kQuadsPerRun + offset;
        SEDUM_UNROLL
        for (std::size_t row = 0; row < Rows; ++row) {
          const auto input_quad = V::quad_of(inputs[row].codes, quad);
          if constexpr (kUseGroupDot) {
            group_sums[row] = V::group_dot(group_sums[row], codes[quad], input_quad);
          } else if constexpr (kSigned) {
            sums[row] = V::signed_dot(sums[row], codes[quad], input_quad);
          } else {
            sums[row] = V::dot(sums[row], codes[quad], input_quad);
          }
        }
      }
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        if constexpr (kUseGroupDot)
          sums[row] = V::scale_group_sums(group_sums[row], V::prepare_sub_scales(V::splat_int(1)));
      }
    }

    template <std::size_t Rows>
    SEDUM_INLINE void accumulate(const ScaledGroup* inputs, Totals* totals,
                                 std::size_t lane) const {
      Floats scaled_sums[Rows];
      SEDUM_UNROLL
      for (std::size_t run = 0; run < kRuns; ++run) {
        Ints sums[Rows];
        dot_run(inputs, run, sums);
        SEDUM_UNROLL
        for (std::size_t row = 0; row < Rows; ++row) {
          const Floats sum = V::to_floats(sums[row]);
          scaled_sums[row] =
              run == 0 ? sum * scales[0] : V::fma(sum, scales[run], scaled_sums[row]);
        }
      }
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        const ScaledGroup& input = inputs[row];
        Floats total = V::fma(scaled_sums[row], V::splat(input.scale), V::load(totals[row] + lane));
        SEDUM_UNROLL
        for (std::size_t run = 0; run < (kSigned ? 0 : kRuns); ++run) {
          total = V::fma(offsets[run], V::splat(input.sums[kRuns == 1 ? 2 : run]), total);
        }
        V::store(totals[row] + lane, total);
      }
    }
  };

  // Adds the products of one tile and `rows` rows, starting at `inputs`, to those rows' totals.
  template <CodeKind Kind>
  __attribute__((noinline)) static void accumulate_tile(const std::uint8_t* block,
                                                        BlockLayout layout, const ScaledRows& input,
                                                        const ScaledGroup* inputs, std::size_t rows,
                                                        Totals* totals) {
    constexpr std::size_t kCodeBytes = bits_of(Kind) * kLineBytes;
    const BlockPlaces places = places_of(layout);
    const std::size_t groups_in_block = layout.columns / kGroupSize;
    const std::size_t stride = input.rows;
    const std::uint8_t* line = block;
    for (std::size_t groups_left = input.groups; groups_left > 0;
         groups_left -= groups_in_block, block += places.end) {
      for (std::size_t group = 0; group < groups_in_block; ++group, inputs += stride) {
        const std::uint8_t* codes = block + places.codes + group * kCodeBytes;
        // The hardware prefetcher loses the stream unless lines are first touched in order.
        for (; line < codes + kCodeBytes; line += kLineBytes) {
          __builtin_prefetch(line + kPrefetchBytes);
          const std::uint8_t touched = *line;
          __asm__ volatile("" : : "r"(touched));
        }
        _Pragma("GCC unroll 1") for (std::size_t lane = 0; lane < kTileRows; lane += kLanes) {
          UnpackedGroup<Kind> weights;
          weights.load_codes(codes + lane * kQuad, layout.table);
          weights.load_scales(layout, places, block, group, lane);
          std::size_t row = 0;
          for (; row + kInterleavedRows <= rows; row += kInterleavedRows) {
            weights.template accumulate<kInterleavedRows>(inputs + row, totals + row, lane);
          }
          for (; row < rows; ++row)
            weights.template accumulate<1>(inputs + row, totals + row, lane);
        }
      }
    }
  }

  static void write_row(const Product& product, std::size_t output, std::size_t row,
                        const float* totals) {
    const std::size_t start = row * product.stride + output;
    const std::size_t outputs = min_size(kTileRows, product.outputs - output);
    V::for_each_vector(outputs, [&](std::size_t lane, std::size_t count) {
      Floats value = V::load(totals + lane);
      if (product.bias != nullptr) value += V::load(product.bias + output + lane, count);
      if (product.addend != nullptr) value += V::load(product.addend + start + lane, count);
      V::store(product.out + start + lane, value, count);
    });
  }

  static void multiply(const Product& product, const BlockLayout& layout, const ScaledRows& input) {
    constexpr decltype(&accumulate_tile<CodeKind::k2Bits>) kByKind[kCodeKinds] = {
        accumulate_tile<CodeKind::k2Bits>, accumulate_tile<CodeKind::k3Bits>,
        accumulate_tile<CodeKind::k4Bits>, accumulate_tile<CodeKind::k5Bits>,
        accumulate_tile<CodeKind::k6Bits>, accumulate_tile<CodeKind::k8Bits>,
        accumulate_tile<CodeKind::kTable>};
    const std::size_t tile_stride =
        input.groups * kGroupSize / layout.columns * places_of(layout).end;
    for (std::size_t offset = 0; offset < kPrefetchBytes; offset += kLineBytes) {
      __builtin_prefetch(product.weights + offset);
    }
    alignas(64) Totals totals[kRowsPerPass];
    for (std::size_t first = 0; first < input.rows; first += kRowsPerPass) {
      const std::size_t rows = min_size(kRowsPerPass, input.rows - first);
      for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
        for (std::size_t row = 0; row < rows; ++row) {
          __builtin_prefetch(product.out + (first + row) * product.stride + output, 1, 2);
          __builtin_memset(totals[row], 0, sizeof(Totals));
        }
        kByKind[static_cast<std::size_t>(layout.kind)](
            product.weights + output / kTileRows * tile_stride, layout, input, input.values + first,
            rows, totals);
        for (std::size_t row = 0; row < rows; ++row) {
          write_row(product, output, first + row, totals[row]);
        }
      }
    }
  }
};

}  // namespace sedum
