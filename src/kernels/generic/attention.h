// Attention of a few queries at a time over one chunk of the cache: all scores, then their softmax,
// then the weighted values. A masked key weighs exactly zero, so what lies outside a query's range,
// and which queries share its tile, never changes its result.
#pragma once

#include "kernels/generic/cache_codecs.h"

namespace sedum {

template <typename Isa, typename Codec>
struct Attention {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Sums = typename Codec::Sums;
  static constexpr std::size_t kLanes = V::kLanes;
  // The tile in registers.
  static constexpr std::size_t kVectors = V::kRegisters == 32 ? 4 : 2;
  static constexpr std::size_t kQueries = V::kRegisters == 32 && Codec::kStepsAtOnce == 1 ? 6 : 4;
  static constexpr std::size_t kColumnBytes = Codec::kStep * Codec::kElementBytes;
  static constexpr std::size_t kWeightBytes = kChunkPositions * Codec::kLeftBytes;

  struct Operands {
    const std::uint8_t* left;
    std::size_t left_stride;
    const std::uint8_t* right;
    std::size_t columns;
    std::size_t depth;
    const std::uint8_t* ahead;  // As many bytes as `right` has, to prefetch; optional.
  };

  template <bool Keys, std::size_t Queries, std::size_t Width>
  static SEDUM_INLINE void add_steps(const Operands& operands, const std::uint8_t* left,
                                     const std::uint8_t* right, Sums (&sums)[Queries][Width]) {
    SEDUM_UNROLL
    for (std::size_t step = 0; step < Codec::kStepsAtOnce; ++step) {
      Sums rights[Width];
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < Width; ++vector) {
        rights[vector] =
            Codec::load_right(right + (step * operands.columns + vector * kLanes) * kColumnBytes);
      }
      SEDUM_UNROLL
      for (std::size_t query = 0; query < Queries; ++query) {
        const auto word = Codec::load_left(left + query * operands.left_stride, step);
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < Width; ++vector) {
          sums[query][vector] =
              Codec::template multiply_add<Keys>(sums[query][vector], word, rights[vector]);
        }
      }
    }
  }

  // Calls finish(query, column, floats) for `Width` vectors of left x right, from `column` on.
  template <bool Keys, std::size_t Queries, std::size_t Width, typename Finish>
  static SEDUM_INLINE void multiply_tile(const Operands& operands, std::size_t column,
                                         const QueryHeader* headers, const Finish& finish) {
    constexpr std::size_t kTileBytes = Width * kLanes * kColumnBytes;
    Sums sums[Queries][Width];
    SEDUM_UNROLL
    for (std::size_t query = 0; query < Queries; ++query) {
      SEDUM_UNROLL
      for (Sums& sum : sums[query]) sum = Codec::start(Keys ? headers[query].offset : 0);
    }

    const std::size_t steps = operands.depth / Codec::kStep;
    const std::uint8_t* right = operands.right + column * kColumnBytes;
    for (std::size_t step = 0; step < steps; step += Codec::kStepsAtOnce) {
      if (operands.ahead != nullptr) {
        const std::uint8_t* ahead = operands.ahead + column * kColumnBytes * steps;
        SEDUM_UNROLL
        for (std::size_t offset = 0; offset < Codec::kStepsAtOnce * kTileBytes;
             offset += kLineBytes) {
          __builtin_prefetch(ahead + step * kTileBytes + offset, 0, 2);
        }
      }
      add_steps<Keys>(operands, operands.left + step * kQuad, right, sums);
      right += Codec::kStepsAtOnce * operands.columns * kColumnBytes;
    }

    SEDUM_UNROLL
    for (std::size_t query = 0; query < Queries; ++query) {
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < Width; ++vector) {
        finish(query, column + vector * kLanes, Codec::finish(sums[query][vector]));
      }
    }
  }

  template <bool Keys, std::size_t Queries, typename Finish>
  static SEDUM_INLINE void multiply(const Operands& operands, const QueryHeader* headers,
                                    const Finish& finish) {
    std::size_t column = 0;
    for (; column + kVectors * kLanes <= operands.columns; column += kVectors * kLanes) {
      multiply_tile<Keys, Queries, kVectors>(operands, column, headers, finish);
    }
    for (; column < operands.columns; column += kLanes) {
      multiply_tile<Keys, Queries, 1>(operands, column, headers, finish);
    }
  }

  // A whole vector at a time, since a load must wait for any narrower stores to it to finish.
  static SEDUM_INLINE void mask(float* scores, std::size_t index, KeyRange visible) {
    static constexpr float kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Floats keys = V::load(kLaneNumbers) + static_cast<float>(index);
    const Floats hidden = V::splat(-__builtin_inff());
    const Floats early = keys < V::splat(visible.end) ? V::load(scores + index) : hidden;
    V::store(scores + index, keys < V::splat(visible.first) ? hidden : early);
  }

  // Turns one query's scores into weights that include the values' scales, and starts its partial.
  __attribute__((noinline)) static void softmax(const AttentionChunk& chunk, KeyRange blocks,
                                                KeyRange visible, float* scores,
                                                std::uint8_t* weights, float* weight_scales,
                                                float* partial) {
    const std::size_t first = blocks.first * kBlockPositions;
    const std::size_t size = blocks.end * kBlockPositions;
    for (std::size_t index = first; index < visible.first; index += kLanes)
      mask(scores, index, visible);
    for (std::size_t index = visible.end / kLanes * kLanes; index < size; index += kLanes)
      mask(scores, index, visible);
    // The floor keeps a query that sees nothing from subtracting infinities.
    Floats peaks[4] = {V::splat(-1e30F), V::splat(-1e30F), V::splat(-1e30F), V::splat(-1e30F)};
    for (std::size_t index = first; index < size; index += 4 * kLanes) {
      SEDUM_UNROLL
      for (std::size_t chain = 0; chain < 4; ++chain) {
        peaks[chain] = V::max(peaks[chain], V::load(scores + index + chain * kLanes));
      }
    }
    const float peak = V::max_of(V::max(V::max(peaks[0], peaks[1]), V::max(peaks[2], peaks[3])));

    Floats sums[V::kParts] = {};
    for (std::size_t block = blocks.first; block < blocks.end; ++block) {
      float* values = scores + block * kBlockPositions;
      const std::uint8_t* value_scales = chunk.blocks[block] + kValueScalesOffset;
      SEDUM_UNROLL
      for (std::size_t index = 0; index < kBlockPositions; index += kLanes) {
        const Floats weight = V::exp2(V::load(values + index) - peak);
        sums[index / kLanes % V::kParts] += weight;
        V::store(values + index, weight * V::load(value_scales + index * sizeof(float)));
      }
    }
    for (std::size_t block = blocks.first; block < blocks.end; ++block) {
      const std::size_t start = block * kBlockPositions;
      weight_scales[block] =
          Codec::encode_weights(scores + start, weights + start * Codec::kLeftBytes);
    }

    for (std::size_t index = 0; index < chunk.head_dim; index += kLanes) {
      V::store(partial + index, Floats{});
    }
    partial[chunk.head_dim] = peak;
    partial[chunk.head_dim + 1] = V::sum_of_parts(sums);
  }

  template <std::size_t Queries>
  __attribute__((noinline)) static void attend_tile(const AttentionChunk& chunk,
                                                    std::size_t first) {
    const std::size_t head_dim = chunk.head_dim;
    const std::uint8_t* queries = chunk.queries + first * query_bytes(head_dim);
    float* partials = chunk.partials + first * partial_floats(head_dim);
    const std::size_t values_offset =
        kKeysOffset + kBlockPositions * head_dim * Codec::kElementBytes;
    // Each product below prefetches the next half block, so that memory sees one even stream. Later
    // tiles find that done already.
    std::size_t halves = 0;
    const auto ahead = [&]() -> const std::uint8_t* {
      const std::uint8_t* block = first == 0 ? chunk.next_blocks[halves / 2] : nullptr;
      if (block == nullptr) return nullptr;
      const std::uint8_t* half =
          block + halves++ % 2 * cache_block_bytes(head_dim, Codec::kElementBytes) / 2;
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kKeysOffset / 2; offset += kLineBytes) {
        __builtin_prefetch(half + offset, 0, 2);
      }
      return half + kKeysOffset / 2;
    };

    QueryHeader headers[Queries];
    KeyRange blocks{kChunkBlocks, 0};
    for (std::size_t query = 0; query < Queries; ++query) {
      __builtin_memcpy(&headers[query], queries + query * query_bytes(head_dim),
                       sizeof(QueryHeader));
      const KeyRange visible = chunk.visible[first + query];
      if (visible.first == visible.end) continue;
      while (blocks.first * kBlockPositions > visible.first) --blocks.first;
      while (blocks.end * kBlockPositions < visible.end) ++blocks.end;
    }

    alignas(64) float scores[Queries][kChunkPositions];
    for (std::size_t block = blocks.first; block < blocks.end; ++block) {
      const std::uint8_t* data = chunk.blocks[block];
      const Operands keys{queries + kQueryHeaderBytes,
                          query_bytes(head_dim),
                          data + kKeysOffset,
                          kBlockPositions,
                          head_dim,
                          ahead()};
      multiply<true, Queries>(keys, headers, [&](std::size_t query, std::size_t key, Floats sums) {
        V::store(&scores[query][block * kBlockPositions + key],
                 sums * V::load(data + key * sizeof(float)) * headers[query].scale);
      });
    }

    for (std::size_t query = 0; query < Queries && chunk.biases != nullptr; ++query) {
      const float* biases =
          chunk.biases + static_cast<std::ptrdiff_t>(first + query) * chunk.bias_stride;
      for (std::size_t key = blocks.first * kBlockPositions; key < blocks.end * kBlockPositions;
           key += kLanes) {
        V::store(&scores[query][key], V::load(&scores[query][key]) + V::load(biases + key));
      }
    }

    alignas(64) std::uint8_t weights[Queries][kWeightBytes];
    float weight_scales[Queries][kChunkBlocks];
    for (std::size_t query = 0; query < Queries; ++query) {
      softmax(chunk, blocks, chunk.visible[first + query], scores[query], weights[query],
              weight_scales[query], partials + query * partial_floats(head_dim));
    }

    for (std::size_t block = blocks.first; block < blocks.end; ++block) {
      const Operands values{&weights[0][block * kBlockPositions * Codec::kLeftBytes],
                            kWeightBytes,
                            chunk.blocks[block] + values_offset,
                            head_dim,
                            kBlockPositions,
                            ahead()};
      multiply<false, Queries>(
          values, headers, [&](std::size_t query, std::size_t column, Floats sums) {
            float* out = partials + query * partial_floats(head_dim) + column;
            V::store(out, V::fma(sums, V::splat(weight_scales[query][block]), V::load(out)));
          });
    }
  }

  static void attend(const AttentionChunk& chunk) {
    for (std::size_t first = 0; first < chunk.count; first += kQueries) {
      with_count<kQueries>(chunk.count - first, [&]<std::size_t Queries>(Count<Queries>) {
        attend_tile<Queries>(chunk, first);
      });
    }
  }

  static constexpr AttentionKernels kKernels = {Codec::kElementBytes, Codec::append, Codec::read,
                                                Codec::encode_query, attend};
};

// An f32 cache is multiplied in just this shape.
template <typename Isa>
static void multiply_columns(const ColumnProduct& given) {
  using V = Vectors<Isa>;
  using Tiles = Attention<Isa, WideCodec<Isa, float>>;
  const ColumnProduct product = given;  // A copy, which the stores below cannot change.
  const FloatRows& left = product.left;
  for (std::size_t first = 0; first < left.rows; first += Tiles::kQueries) {
    const typename Tiles::Operands operands{
        .left = reinterpret_cast<const std::uint8_t*>(left.values + first * left.stride),
        .left_stride = left.stride * sizeof(float),
        .right = reinterpret_cast<const std::uint8_t*>(product.right),
        .columns = product.columns,
        .depth = left.columns,
        .ahead = nullptr};
    const auto finish = [&](std::size_t row, std::size_t column, typename V::Floats sums) {
      sums *= product.scale;
      if (product.bias != nullptr) sums += V::load(product.bias + column);
      V::store(product.out + (first + row) * product.stride + column, sums);
    };
    with_count<Tiles::kQueries>(left.rows - first, [&]<std::size_t Rows>(Count<Rows>) {
      Tiles::template multiply<false, Rows>(operands, nullptr, finish);
    });
  }
}

template <typename Isa>
static void merge_partials(float* running, const float* next, std::size_t head_dim) {
  using V = Vectors<Isa>;
  if (next[head_dim + 1] == 0) return;
  const float peak = running[head_dim] > next[head_dim] ? running[head_dim] : next[head_dim];
  const auto kept = V::exp2(V::splat(running[head_dim] - peak));
  const auto added = V::exp2(V::splat(next[head_dim] - peak));
  // This runs on over the greatest score, which is then set, and the sum of the weights.
  for (std::size_t index = 0; index < head_dim + 2; index += V::kLanes) {
    V::store(running + index,
             V::fma(V::load(next + index), added, V::load(running + index) * kept));
  }
  running[head_dim] = peak;
}

}  // namespace sedum
