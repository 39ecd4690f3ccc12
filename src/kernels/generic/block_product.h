// Weights in a block encoding times int8 activations that have a scale for each group.
//
// Every group has its own float scales, so integer sums cannot run over the whole input. A group of
// a tile is unpacked into registers instead, and meets each row in turn; the rows' float totals
// wait in the first-level cache. One row and many take the same steps, and so give the same bits.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct BlockProduct {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  static constexpr std::size_t kLanes = V::kLanes;
  static constexpr std::size_t kMaxRows = 136;                         // At a time.
  static constexpr std::size_t kChains = V::kRegisters == 32 ? 4 : 3;  // Rows that are interleaved.
  static constexpr std::size_t kLead = 4096;                           // Of prefetching, in bytes.

  using Totals = float[kTileRows];

  static void quantize(const float* values, const ScaledRows& to, std::size_t row) {
    for (std::size_t index = 0; index < to.groups; ++index, values += kGroupSize) {
      ScaledGroup& group = to.values[index * to.rows + row];
      const float peak = V::peak_of(values, kGroupSize);
      const Floats inverse = V::inverse_step(peak, 127);
      Ints halves[2] = {};
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kGroupSize; offset += kLanes) {
        const Ints codes = V::to_codes(V::load(values + offset), inverse);
        V::store_low_bytes(group.codes + offset, codes);
        halves[2 * offset / kGroupSize] += codes;
      }
      const std::uint32_t sums[2] = {V::sum_of(halves[0]), V::sum_of(halves[1])};
      const float scale = peak / 127;
      const auto scaled = [&](std::uint32_t sum) {
        return static_cast<float>(static_cast<std::int32_t>(sum)) * scale;
      };
      group.scale = scale;
      group.start = 0 - (sums[0] + sums[1]) * V::kSignedDotBias;
      group.sums[0] = scaled(sums[0]);
      group.sums[1] = scaled(sums[1]);
      group.sums[2] = scaled(sums[0] + sums[1]);
    }
  }

  // One vector of outputs, over one group. A weight is step x code + offset.
  template <CodeKind Kind>
  struct Unpacked {
    static constexpr std::size_t kRuns = kGroupSize / run_of(Kind);
    static constexpr std::size_t kQuadsPerRun = kQuadsPerGroup / kRuns;
    static constexpr bool kSigned = Kind == CodeKind::k8Bits || Kind == CodeKind::kTable;

    Ints codes[kQuadsPerGroup];
    Floats steps[kRuns];
    Floats offsets[kRuns];

    template <std::size_t Bits, std::size_t Place>
    static SEDUM_INLINE Ints field(const std::uint8_t* plane, std::size_t quad) {
      const Ints line = V::load_ints(plane + quad * Bits / 8 * kLineBytes);
      const std::size_t shift = quad * Bits % 8;
      if constexpr (Bits == 8) return line;
      if (Bits == 4 && shift == 4) return V::high_nibbles(line);
      constexpr std::uint32_t kMask = ((1U << Bits) - 1) * 0x01010101U << Place;
      return (shift >= Place ? line >> (shift - Place) : line << (Place - shift)) & kMask;
    }

    SEDUM_INLINE void load_codes(const std::uint8_t* lines) {
      constexpr std::size_t kLow = low_bits_of(Kind);
      SEDUM_UNROLL
      for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
        codes[quad] = field<kLow, 0>(lines, quad);
        if constexpr (bits_of(Kind) > kLow) {
          codes[quad] |= field<bits_of(Kind) - kLow, kLow>(lines + kLow * kLineBytes, quad);
        }
        if constexpr (Kind == CodeKind::kTable) codes[quad] = V::look_up(kCodeTable, codes[quad]);
      }
    }

    SEDUM_INLINE void load_scales(const BlockLayout& layout, const BlockPlaces& places,
                                  const std::uint8_t* block, std::size_t group, std::size_t lane) {
      SEDUM_UNROLL
      for (std::size_t run = 0; run < kRuns; ++run) {
        const auto load = [&](std::size_t halves, std::size_t bytes) {
          const Floats whole = V::load_f16(block + halves + 2 * lane);
          if (layout.columns != kLongBlock) return whole;
          const std::size_t index = (group * kRuns + run) * kTileRows + lane;
          return whole * V::to_floats(V::load_int8(block + bytes + index));
        };
        steps[run] = load(0, places.sub_scales);
        offsets[run] = layout.has_floors ? -load(places.floors, places.sub_floors)
                                         : steps[run] * static_cast<float>(-layout.zero);
      }
    }

    // Sums of up to 4 bits fit 16, which is cheaper on some sets.
    template <std::size_t Rows>
    SEDUM_INLINE void dots(const ScaledGroup* inputs, std::size_t run, Ints (&sums)[Rows]) const {
      typename V::Narrow narrow[Rows] = {};
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        sums[row] = kSigned && V::kSignedDotBias != 0 ? V::splat_quad(&inputs[row].start) : Ints{};
      }
      constexpr bool kNarrow = !kSigned && bits_of(Kind) <= 4 && V::kNarrowIsCheaper;
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kQuadsPerRun; ++offset) {
        const std::size_t quad = run * kQuadsPerRun + offset;
        SEDUM_UNROLL
        for (std::size_t row = 0; row < Rows; ++row) {
          const auto quads = V::quad_of(inputs[row].codes, quad);
          if constexpr (kNarrow) {
            narrow[row] = V::narrow_dot(narrow[row], codes[quad], quads);
          } else if constexpr (kSigned) {
            sums[row] = V::signed_dot(sums[row], codes[quad], quads);
          } else {
            sums[row] = V::dot(sums[row], codes[quad], quads);
          }
        }
      }
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        if constexpr (kNarrow) sums[row] = V::widen(narrow[row], V::narrow_scales(V::splat_int(1)));
      }
    }

    template <std::size_t Rows>
    SEDUM_INLINE void add_to(const ScaledGroup* inputs, Totals* totals, std::size_t lane) const {
      Floats added[Rows];
      SEDUM_UNROLL
      for (std::size_t run = 0; run < kRuns; ++run) {
        Ints sums[Rows];
        dots(inputs, run, sums);
        SEDUM_UNROLL
        for (std::size_t row = 0; row < Rows; ++row) {
          const Floats sum = V::to_floats(sums[row]);
          added[row] = run == 0 ? sum * steps[0] : V::fma(sum, steps[run], added[row]);
        }
      }
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        const ScaledGroup& input = inputs[row];
        Floats total = V::fma(added[row], V::splat(input.scale), V::load(totals[row] + lane));
        SEDUM_UNROLL
        for (std::size_t run = 0; run < (kSigned ? 0 : kRuns); ++run) {
          total = V::fma(offsets[run], V::splat(input.sums[kRuns == 1 ? 2 : run]), total);
        }
        V::store(totals[row] + lane, total);
      }
    }
  };

  // Adds the tile's products with `rows` rows, from `inputs` on, to their totals.
  template <CodeKind Kind>
  __attribute__((noinline)) static void add_tile(const std::uint8_t* block, BlockLayout layout,
                                                 const ScaledRows& input, const ScaledGroup* inputs,
                                                 std::size_t rows, Totals* totals) {
    constexpr std::size_t kCodeBytes = bits_of(Kind) * kLineBytes;
    const BlockPlaces places = places_of(layout);
    const std::size_t groups_in_block = layout.columns / kGroupSize;
    const std::size_t stride = input.rows;
    const std::uint8_t* line = block;
    for (std::size_t left = input.groups; left > 0; left -= groups_in_block, block += places.end) {
      for (std::size_t group = 0; group < groups_in_block; ++group, inputs += stride) {
        const std::uint8_t* codes = block + places.codes + group * kCodeBytes;
        // The processor's own prefetcher loses the stream unless lines are first read in order.
        for (; line < codes + kCodeBytes; line += kLineBytes) {
          __builtin_prefetch(line + kLead);
          const std::uint8_t unused = *line;
          __asm__ volatile("" : : "r"(unused));
        }
        _Pragma("GCC unroll 1") for (std::size_t lane = 0; lane < kTileRows; lane += kLanes) {
          Unpacked<Kind> weights;
          weights.load_codes(codes + lane * kQuad);
          weights.load_scales(layout, places, block, group, lane);
          std::size_t row = 0;
          for (; row + kChains <= rows; row += kChains) {
            weights.template add_to<kChains>(inputs + row, totals + row, lane);
          }
          for (; row < rows; ++row) weights.template add_to<1>(inputs + row, totals + row, lane);
        }
      }
    }
  }

  static void write(const Product& product, std::size_t output, std::size_t row,
                    const float* totals) {
    const std::size_t start = row * product.stride + output;
    V::each_vector(least(kTileRows, product.outputs - output),
                   [&](std::size_t lane, std::size_t count) {
                     Floats value = V::load(totals + lane);
                     if (product.bias != nullptr)
                       value += V::load(product.bias + output + lane, count);
                     if (product.addend != nullptr)
                       value += V::load(product.addend + start + lane, count);
                     V::store(product.out + start + lane, value, count);
                   });
  }

  static void multiply(const Product& product, const BlockLayout& layout, const ScaledRows& input) {
    constexpr decltype(&add_tile<CodeKind::k2Bits>) kByKind[kCodeKinds] = {
        add_tile<CodeKind::k2Bits>, add_tile<CodeKind::k3Bits>, add_tile<CodeKind::k4Bits>,
        add_tile<CodeKind::k5Bits>, add_tile<CodeKind::k6Bits>, add_tile<CodeKind::k8Bits>,
        add_tile<CodeKind::kTable>};
    const std::size_t tile_bytes =
        input.groups * kGroupSize / layout.columns * places_of(layout).end;
    for (std::size_t offset = 0; offset < kLead; offset += kLineBytes) {
      __builtin_prefetch(product.weights + offset);
    }
    alignas(64) Totals totals[kMaxRows];
    for (std::size_t first = 0; first < input.rows; first += kMaxRows) {
      const std::size_t rows = least(kMaxRows, input.rows - first);
      for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
        for (std::size_t row = 0; row < rows; ++row) {
          __builtin_prefetch(product.out + (first + row) * product.stride + output, 1, 2);
          __builtin_memset(totals[row], 0, sizeof(Totals));
        }
        kByKind[static_cast<std::size_t>(layout.kind)](
            product.weights + output / kTileRows * tile_bytes, layout, input, input.values + first,
            rows, totals);
        for (std::size_t row = 0; row < rows; ++row)
          write(product, output, first + row, totals[row]);
      }
    }
  }
};

}  // namespace sedum
