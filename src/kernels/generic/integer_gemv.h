// Integer weights times up to kMaxGemvRows rows of int8 activations: the path of decoding, and of
// checking draft tokens. It is bound by memory bandwidth, so each weight is read once, in file
// order, and is multiplied by every row while it is in a register.
//
// llama.cpp's vec_dot runs along one row of weights and ends with a horizontal sum. Here, as in its
// repacked formats, the file interleaves the rows of a tile. Each lane of an accumulator is then
// one output, four activations are broadcast to all lanes, and no horizontal sum is needed.
//
// Activations are signed bytes, as [group][row][column]: whole rows would share a set of the L1
// cache. An int4 code is stored plus 8 and is multiplied as it is stored. Each group's sum starts
// from -8 x the sum of its activations, which cancels that. int3 codes are doubled to have the same
// bias, and int5 and int6 take a multiple of that start.
#pragma once

#include "kernels/generic/integer_tile.h"

namespace sedum {

template <typename Isa>
struct IntegerGemv {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  using GroupSums = typename V::GroupSums;
  // Streaming a wide tile evicts the activations from the L1 cache, and a longer prefetch distance
  // makes that worse. So sub-scaled weights are prefetched a shorter way ahead than other streams,
  // and the activations are prefetched too.
  static constexpr std::size_t kSubScaledPrefetchBytes = 5120;
  static constexpr std::size_t kInputPrefetchGroups = 8;

  static void quantize(const float* values, Floats inverse, const Activations& to,
                       std::size_t row) {
    std::uint8_t* codes = to.codes + row * kGroupSize;
    std::uint32_t total = 0;
    for (std::size_t group = 0; group < to.groups; ++group) {
      Ints sums{};
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kGroupSize; offset += V::kLanes) {
        const std::size_t index = group * kGroupSize + offset;
        const Ints code = V::to_codes(V::load(values + index), inverse);
        V::store_low_bytes(codes + group * to.rows * kGroupSize + offset, code);
        sums += code;
      }
      const std::uint32_t sum = V::reduce_sum(sums);
      to.group_offsets[row * to.groups + group] = V::encode_group_start(0 - sum * kNibbleBias);
      total += sum;
    }
    to.totals[row] = total;
  }

  // Prefetches the start of the weights, which the loops below never do since they look ahead.
  static SEDUM_INLINE void prefetch_start(const std::uint8_t* weights, std::size_t bytes) {
    for (std::size_t offset = 0; offset < bytes; offset += kLineBytes) {
      __builtin_prefetch(weights + offset);
    }
  }

  template <std::size_t Rows, std::size_t Stride>
  static SEDUM_INLINE void write_tile(const Product& product, const Activations& input,
                                      std::size_t output, const std::uint8_t* tile,
                                      const Ints (&totals)[V::kLineVectors][Stride]) {
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
      write_outputs<Isa, Rows>(product, input, 0, output + vector * V::kLanes,
                               tile + vector * V::kBytes,
                               [&](std::size_t row) { return totals[vector][row]; });
    }
  }

  // One group of a tile's weights times some rows, for `Vectors` vectors of its outputs.
  template <IntegerFormat Format, std::size_t Vectors, std::size_t Rows>
  struct GroupProduct {
    using Group = StoredGroup<Isa, Format>;
    static constexpr std::uint32_t kBiases = Group::kBias / kNibbleBias;

    const std::uint8_t* lines;
    const std::uint8_t* inputs;
    const std::uint32_t* offsets;
    std::size_t groups;  // From one row's offsets to the next.

    template <typename Body>
    static SEDUM_INLINE void for_each_sum(const Body& body) {
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < Vectors; ++vector) body(vector, row);
      }
    }

    SEDUM_INLINE Ints offset(std::size_t row) const {
      return V::splat_quad(offsets + row * groups);
    }

    template <std::size_t Quads>
    SEDUM_INLINE void add_quads(std::size_t first, GroupSums (&sums)[Vectors][Rows]) const {
      SEDUM_UNROLL
      for (std::size_t quad = first; quad < first + Quads; ++quad) {
        Ints codes[Vectors];
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < Vectors; ++vector) {
          codes[vector] =
              Group::template codes<Format.bits == 3 ? 1 : 0>(lines + vector * V::kBytes, quad);
        }
        for_each_sum([&](std::size_t vector, std::size_t row) SEDUM_INLINED {
          const auto input = V::quad_of(inputs + row * kGroupSize, quad);
          sums[vector][row] = V::group_dot(sums[vector][row], codes[vector], input);
        });
      }
    }

    // total_of(vector, row) is a reference.
    template <typename TotalOf>
    SEDUM_INLINE void add_to(const Ints (&sub_scales)[Vectors], const TotalOf& total_of) const {
      GroupSums sums[Vectors][Rows];
      const auto start_from_offsets = [&](std::size_t vector, std::size_t row) SEDUM_INLINED {
        sums[vector][row] = V::start_group_sums(offset(row));
      };
      const auto widen = [&](std::uint32_t factor) SEDUM_INLINED {
        for_each_sum([&](std::size_t vector, std::size_t row) SEDUM_INLINED {
          total_of(vector, row) += V::scale_group_sums(
              sums[vector][row], V::prepare_sub_scales(sub_scales[vector] * factor));
        });
      };
      if constexpr (Format.bits <= 4) {
        // A whole group's sum fits 16 bits.
        for_each_sum(start_from_offsets);
        add_quads<kQuadsPerGroup>(0, sums);
        widen(1);
      } else if constexpr (V::kGroupDotIsCheaper) {
        // The set's sums have 16 bits, so they are widened every few quads.
        constexpr std::size_t kRun = quads_in_16_bits(127 * ((1 << Format.bits) - 1));
        for_each_sum(start_from_offsets);
        widen(kBiases);
        SEDUM_UNROLL
        for (std::size_t first = 0; first < kQuadsPerGroup; first += kRun) {
          for_each_sum([&](std::size_t vector, std::size_t row)
                           SEDUM_INLINED { sums[vector][row] = GroupSums{}; });
          add_quads<kRun>(first, sums);
          widen(1);
        }
      } else {
        for_each_sum([&](std::size_t vector, std::size_t row)
                         SEDUM_INLINED { sums[vector][row] = offset(row) * kBiases; });
        add_quads<kQuadsPerGroup>(0, sums);
        for_each_sum([&](std::size_t vector, std::size_t row) SEDUM_INLINED {
          total_of(vector, row) += sums[vector][row] * sub_scales[vector];
        });
      }
    }
  };

  // Where a line is two vectors, both share each broadcast of an input. There are then registers
  // for the sums of only five rows, so more take two passes over each group. If their number is
  // odd, the second pass takes whatever lies past the last row, and its sums are dropped.
  static constexpr std::size_t kVectorsAtOnce = V::kLineVectors == 2 ? 2 : 1;
  static constexpr std::size_t passes_for(std::size_t rows) {
    return kVectorsAtOnce == 2 && rows > 5 ? 2 : 1;
  }

  template <IntegerFormat Format, std::size_t Rows>
  static SEDUM_INLINE void add_group(const std::uint8_t* tile, const std::uint8_t* lines,
                                     std::size_t group, const std::uint8_t* inputs,
                                     const Activations& input,
                                     Ints (&totals)[V::kLineVectors][Rows]) {
    constexpr std::size_t kRows = Rows / passes_for(Rows);
    _Pragma("GCC unroll 1") for (std::size_t first_row = 0; first_row < Rows; first_row += kRows) {
      const std::size_t index = first_row * input.groups + group;
      // Or the compiler would unpack the codes once for both passes, and spill them.
      if constexpr (kRows < Rows) __asm__ volatile("" : "+r"(lines));
      SEDUM_UNROLL
      for (std::size_t first = 0; first < V::kLineVectors; first += kVectorsAtOnce) {
        Ints sub_scales[kVectorsAtOnce];
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < kVectorsAtOnce; ++vector)
          sub_scales[vector] = StoredGroup<Isa, Format>::sub_scales(tile, group, first + vector);
        const GroupProduct<Format, kVectorsAtOnce, kRows> product{
            lines + first * V::kBytes, inputs + first_row * kGroupSize, input.group_offsets + index,
            input.groups};
        product.add_to(sub_scales, [&](std::size_t vector, std::size_t row) SEDUM_INLINED -> Ints& {
          return totals[first + vector][first_row + row];
        });
      }
    }
  }

  template <std::size_t Rows, IntegerFormat Format>
    requires SubScaled<Format>
  __attribute__((noinline)) static void multiply(const Product& product, const Activations& input) {
    constexpr std::size_t kGroupBytes = tile_group_bytes(Format);
    constexpr std::size_t kStreamBytes = kGroupBytes + kTileRows * Format.sub_scale_bits / 8;
    const std::size_t groups = input.groups;
    const std::uint8_t* tile = product.weights;
    prefetch_start(tile, kSubScaledPrefetchBytes);
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, 0, output);
      const std::uint8_t* lines = tile + tile_codes_offset(Format, groups);
      Ints totals[V::kLineVectors][Rows + Rows % passes_for(Rows)] = {};

      // The hardware prefetcher loses the stream if reads jump over the sub-scales, so touch them.
      for (const std::uint8_t* line = tile + kTileScaleBytes; line < lines; line += kLineBytes) {
        Ints touched = V::load_ints(line);
        V::keep_in_register(touched);
      }

      for (std::size_t group = 0; group < groups; ++group, lines += kGroupBytes) {
        // Prefetch codes and sub-scales as one stream with an even stride. Two streams, with a jump
        // at every tile, halve the bandwidth on Zen 4.
        SEDUM_UNROLL
        for (std::size_t line = 0; line <= kGroupBytes; line += kLineBytes) {
          __builtin_prefetch(tile + group * kStreamBytes + line + kSubScaledPrefetchBytes);
        }
        const std::size_t next = group + kInputPrefetchGroups;
        __builtin_prefetch(input.codes +
                           (next < groups ? next : next - groups) * Rows * kGroupSize);
        add_group<Format>(tile, lines, group, input.codes + group * Rows * kGroupSize, input,
                          totals);
      }
      if constexpr (Format.bits == 3) {
        SEDUM_UNROLL
        for (auto& vector : totals) {
          SEDUM_UNROLL
          for (Ints& total : vector) total = total >> 1 | (total & 0x80000000U);  // Signed halves.
        }
      }
      write_tile<Rows>(product, input, output, tile, totals);
      tile = lines;
    }
  }

  template <std::size_t Rows, IntegerFormat Format>
    requires PlainInt8<Format>
  __attribute__((noinline)) static void multiply(const Product& product, const Activations& input) {
    const std::size_t width = input.groups * kGroupSize;
    const std::uint8_t* tile = product.weights;
    prefetch_start(tile, kPrefetchDistance);
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, 0, output);
      Ints totals[V::kLineVectors][Rows];
      for (std::size_t row = 0; row < Rows; ++row) {
        for (auto& vector : totals) {
          vector[row] = V::splat_int(0 - input.totals[row] * V::kSignedDotBias);
        }
      }

      __builtin_prefetch(tile + kPrefetchDistance);
      const std::uint8_t* line = tile + kTileScaleBytes;
      for (std::size_t column = 0; column < width; column += V::kQuadsAtOnce * kQuad) {
        const std::uint8_t* quads =
            input.codes + column + column / kGroupSize * (Rows - 1) * kGroupSize;
        SEDUM_UNROLL
        for (std::size_t quad = 0; quad < V::kQuadsAtOnce; ++quad, line += kLineBytes) {
          __builtin_prefetch(line + kPrefetchDistance);
          SEDUM_UNROLL
          for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
            const Ints weights = V::load_ints(line + vector * V::kBytes);
            SEDUM_UNROLL
            for (std::size_t row = 0; row < Rows; ++row) {
              const auto inputs = V::quad_of(quads + row * kGroupSize, quad);
              totals[vector][row] = V::signed_dot(totals[vector][row], weights, inputs);
            }
          }
        }
      }
      write_tile<Rows>(product, input, output, tile, totals);
      tile = line;
    }
  }
};

}  // namespace sedum
