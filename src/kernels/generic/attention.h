// Attention over one chunk of the KV cache, for prefill and decoding alike. For a tile of up to 6
// queries it computes all the scores Q K' of the chunk, then their softmax weights P, then P V. The
// result is a partial (see table.h), and merge_partials combines those of successive chunks as
// online softmax does. Flash attention would rescale a running sum as it goes. Fixed chunks can go
// to different threads and still round the same way.
//
// Both products use one small matmul, which broadcasts a word of its left operand (Q or P) and
// multiplies it by vectors of its right (K or V). cache_codecs.h stores the cache in that order,
// and supplies the arithmetic for each encoding. Scores are scaled by log2(e), so softmax uses
// exp2.
//
// A masked key has a weight of exactly zero. So a query's result depends neither on what lies
// outside its range nor on the other queries in its tile.
#pragma once

#include "kernels/generic/cache_codecs.h"

namespace sedum {

template <typename Isa, CachePrecision Precision>
struct Attention {
  using Codec = CacheCodec<Isa, Precision>;
  static_assert(8 * Codec::kElementBytes == encoding_of(Precision).key_bits);
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Sums = typename Codec::Sums;
  static constexpr std::size_t kLanes = V::kLanes;
  // The register tile is kQueries by kVectors vectors of keys, or of channels of the values.
  static constexpr std::size_t kVectors = V::kRegisters == 32 ? 4 : 2;
  static constexpr std::size_t kQueries = V::kRegisters == 32 && Codec::kStepsAtOnce == 1 ? 6 : 4;
  static constexpr std::size_t kColumnBytes = Codec::kStep * Codec::kElementBytes;
  static constexpr std::size_t kWeightBytes = kChunkPositions * Codec::kLeftBytes;

  template <CacheOperand Right>
  static constexpr std::size_t kStepsPerWord =
      Right == CacheOperand::kKeys ? 1 : Codec::kValueStepsPerWord;
  // The steps that share a load of either operand.
  template <CacheOperand Right>
  static constexpr std::size_t kRun =
      Codec::kStepsAtOnce > kStepsPerWord<Right> ? Codec::kStepsAtOnce : kStepsPerWord<Right>;

  // left is [query][depth], and right is [word of the depth][columns].
  struct Operands {
    const std::uint8_t* left;
    std::size_t left_stride;
    const std::uint8_t* right;
    std::size_t columns;
    std::size_t depth;
    const std::uint8_t* prefetch;  // Optional: as many bytes as `right` has, to prefetch.
  };

  template <CacheOperand Right, std::size_t Queries, std::size_t Width>
  static SEDUM_INLINE void add_steps(const Operands& operands, const std::uint8_t* left,
                                     const std::uint8_t* right, Sums (&sums)[Queries][Width]) {
    SEDUM_UNROLL
    for (std::size_t step = 0; step < kRun<Right>; ++step) {
      const std::size_t word = step / kStepsPerWord<Right>;
      Sums right_vectors[Width];
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < Width; ++vector) {
        right_vectors[vector] = Codec::template load_right<Right>(
            right + (word * operands.columns + vector * kLanes) * kColumnBytes, step);
      }
      SEDUM_UNROLL
      for (std::size_t query = 0; query < Queries; ++query) {
        const auto left_word = Codec::load_left(left + query * operands.left_stride, step);
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < Width; ++vector) {
          sums[query][vector] = Codec::template multiply_add<Right>(sums[query][vector], left_word,
                                                                    right_vectors[vector]);
        }
      }
    }
  }

  // Calls finish(query, column, floats) for `Width` vectors of left x right, from `column` on.
  template <CacheOperand Right, std::size_t Queries, std::size_t Width, typename Finish>
  static SEDUM_INLINE void multiply_tile(const Operands& operands, std::size_t column,
                                         const QueryHeader* headers, const Finish& finish) {
    constexpr std::size_t kTileBytes = Width * kLanes * kColumnBytes;
    Sums sums[Queries][Width];
    SEDUM_UNROLL
    for (std::size_t query = 0; query < Queries; ++query) {
      SEDUM_UNROLL
      for (Sums& sum : sums[query])
        sum = Codec::start(Right == CacheOperand::kKeys ? headers[query].offset : 0);
    }

    constexpr std::size_t kWordsAtOnce = kRun<Right> / kStepsPerWord<Right>;
    const std::size_t words = operands.depth / Codec::kStep / kStepsPerWord<Right>;
    const std::uint8_t* right = operands.right + column * kColumnBytes;
    for (std::size_t word = 0; word < words; word += kWordsAtOnce) {
      if (operands.prefetch != nullptr) {
        const std::uint8_t* prefetch = operands.prefetch + column * kColumnBytes * words;
        SEDUM_UNROLL
        for (std::size_t offset = 0; offset < kWordsAtOnce * kTileBytes; offset += kLineBytes) {
          __builtin_prefetch(prefetch + word * kTileBytes + offset, 0, 2);
        }
      }
      add_steps<Right>(operands, operands.left + word * kStepsPerWord<Right> * kQuad, right, sums);
      right += kWordsAtOnce * operands.columns * kColumnBytes;
    }

    SEDUM_UNROLL
    for (std::size_t query = 0; query < Queries; ++query) {
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < Width; ++vector) {
        finish(query, column + vector * kLanes, Codec::finish(sums[query][vector]));
      }
    }
  }

  template <CacheOperand Right, std::size_t Queries, typename Finish>
  static SEDUM_INLINE void multiply(const Operands& operands, const QueryHeader* headers,
                                    const Finish& finish) {
    std::size_t column = 0;
    for (; column + kVectors * kLanes <= operands.columns; column += kVectors * kLanes) {
      multiply_tile<Right, Queries, kVectors>(operands, column, headers, finish);
    }
    for (; column < operands.columns; column += kLanes) {
      multiply_tile<Right, Queries, 1>(operands, column, headers, finish);
    }
  }

  // Sets the scores outside `visible` to minus infinity. It stores whole vectors, because a later
  // vector load would stall on narrower stores.
  static SEDUM_INLINE void mask(float* scores, std::size_t index, KeyRange visible) {
    static constexpr float kLaneIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Floats positions = V::load(kLaneIndices) + static_cast<float>(index);
    const Floats masked = V::splat(-__builtin_inff());
    const Floats before_end = positions < V::splat(visible.end) ? V::load(scores + index) : masked;
    V::store(scores + index, positions < V::splat(visible.first) ? masked : before_end);
  }

  // With e = exp(-2 |x|), which cannot overflow, tanh |x| is (1 - e) / (1 + e).
  __attribute__((noinline)) static void soft_cap(float* scores, KeyRange blocks, float cap) {
    constexpr float kScoreUnit = 1.44269504F;  // log2(e)
    for (std::size_t key = blocks.first * kBlockPositions; key < blocks.end * kBlockPositions;
         key += kLanes) {
      const Floats score = V::load(scores + key);
      const Floats decay = V::exp2(V::max(score, -score) * (-2 / cap));
      const Floats size = (1.0F - decay) / (1.0F + decay) * (cap * kScoreUnit);
      V::store(scores + key, score < 0.0F ? -size : size);
    }
  }

  // Makes one query's scores into encoded softmax weights, and initialises its partial. Each weight
  // is multiplied by its value's scale here, so that P V can use the values' codes as they are.
  __attribute__((noinline)) static void softmax(const AttentionChunk& chunk, KeyRange blocks,
                                                KeyRange visible, float* scores,
                                                std::uint8_t* weights, float* weight_scales,
                                                float* partial) {
    const std::size_t first = blocks.first * kBlockPositions;
    const std::size_t size = blocks.end * kBlockPositions;
    for (std::size_t index = first; index < visible.first; index += kLanes) {
      mask(scores, index, visible);
    }
    for (std::size_t index = visible.end / kLanes * kLanes; index < size; index += kLanes) {
      mask(scores, index, visible);
    }
    // A finite start keeps a query whose keys are all masked from computing inf - inf.
    Floats maxima[4] = {V::splat(-1e30F), V::splat(-1e30F), V::splat(-1e30F), V::splat(-1e30F)};
    for (std::size_t index = first; index < size; index += 4 * kLanes) {
      SEDUM_UNROLL
      for (std::size_t chain = 0; chain < 4; ++chain) {
        maxima[chain] = V::max(maxima[chain], V::load(scores + index + chain * kLanes));
      }
    }
    const float max_score =
        V::reduce_max(V::max(V::max(maxima[0], maxima[1]), V::max(maxima[2], maxima[3])));

    Floats sums[V::kLineVectors] = {};
    for (std::size_t block = blocks.first; block < blocks.end; ++block) {
      float* values = scores + block * kBlockPositions;
      const std::uint8_t* value_scales = chunk.blocks[block] + kValueScalesOffset;
      SEDUM_UNROLL
      for (std::size_t index = 0; index < kBlockPositions; index += kLanes) {
        const Floats weight = V::exp2(V::load(values + index) - max_score);
        sums[index / kLanes % V::kLineVectors] += weight;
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
    partial[chunk.head_dim] = max_score;
    partial[chunk.head_dim + 1] = V::reduce_line_sum(sums);
  }

  template <std::size_t Queries>
  __attribute__((noinline)) static void attend_tile(const AttentionChunk& chunk,
                                                    std::size_t first) {
    const std::size_t head_dim = chunk.head_dim;
    const std::uint8_t* queries = chunk.queries + first * query_bytes(head_dim);
    float* partials = chunk.partials + first * partial_floats(head_dim);
    const std::size_t values_offset =
        kKeysOffset + kBlockPositions * head_dim * Codec::kElementBytes;
    // Each product below prefetches the same part of a block of the next chunk, so that memory sees
    // an even stream. Only the first tile of queries does this.
    const auto next_part = [&](std::size_t index, CacheOperand part) -> const std::uint8_t* {
      const std::uint8_t* block = first == 0 ? chunk.next_blocks[index] : nullptr;
      if (block == nullptr) return nullptr;
      if (part == CacheOperand::kValues) return block + values_offset;
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kKeysOffset; offset += kLineBytes) {
        __builtin_prefetch(block + offset, 0, 2);
      }
      return block + kKeysOffset;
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
                          next_part(block - blocks.first, CacheOperand::kKeys)};
      multiply<CacheOperand::kKeys, Queries>(
          keys, headers, [&](std::size_t query, std::size_t key, Floats sums) {
            V::store(&scores[query][block * kBlockPositions + key],
                     sums * V::load(data + key * sizeof(float)) * headers[query].scale);
          });
    }

    for (std::size_t query = 0; query < Queries && chunk.soft_cap > 0; ++query)
      soft_cap(scores[query], blocks, chunk.soft_cap);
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
                            next_part(block - blocks.first, CacheOperand::kValues)};
      multiply<CacheOperand::kValues, Queries>(
          values, headers, [&](std::size_t query, std::size_t column, Floats sums) {
            float* out = partials + query * partial_floats(head_dim) + column;
            V::store(out, V::fma(sums, V::splat(weight_scales[query][block]), V::load(out)));
          });
    }
  }

  static void attend(const AttentionChunk& chunk) {
    for (std::size_t first = 0; first < chunk.count; first += kQueries) {
      dispatch_count<kQueries>(chunk.count - first, [&]<std::size_t Queries>(Count<Queries>) {
        attend_tile<Queries>(chunk, first);
      });
    }
  }

  static constexpr AttentionKernels kKernels = {Codec::append, Codec::read, Codec::encode_query,
                                                attend};
};

// A ColumnProduct has the shape of P V with an f32 cache, so it borrows that matmul.
template <typename Isa>
static void multiply_columns(const ColumnProduct& given) {
  using V = Vectors<Isa>;
  using Tiles = Attention<Isa, CachePrecision::kF32>;
  const ColumnProduct product = given;  // A local copy cannot alias the stores below.
  const FloatRows& left = product.left;
  for (std::size_t first = 0; first < left.rows; first += Tiles::kQueries) {
    const typename Tiles::Operands operands{
        .left = reinterpret_cast<const std::uint8_t*>(left.values + first * left.stride),
        .left_stride = left.stride * sizeof(float),
        .right = reinterpret_cast<const std::uint8_t*>(product.right),
        .columns = product.columns,
        .depth = left.columns,
        .prefetch = nullptr};
    const auto finish = [&](std::size_t row, std::size_t column, typename V::Floats sums) {
      sums *= product.scale;
      if (product.bias != nullptr) sums += V::load(product.bias + column);
      V::store(product.out + (first + row) * product.stride + column, sums);
    };
    dispatch_count<Tiles::kQueries>(left.rows - first, [&]<std::size_t Rows>(Count<Rows>) {
      Tiles::template multiply<CacheOperand::kValues, Rows>(operands, nullptr, finish);
    });
  }
}

// Online softmax: rescales both partials to their common maximum score, and adds them.
template <typename Isa>
static void merge_partials(float* running, const float* next, std::size_t head_dim) {
  using V = Vectors<Isa>;
  if (next[head_dim + 1] == 0) return;
  const float max_score = running[head_dim] > next[head_dim] ? running[head_dim] : next[head_dim];
  const auto running_factor = V::exp2(V::splat(running[head_dim] - max_score));
  const auto next_factor = V::exp2(V::splat(next[head_dim] - max_score));
  // The loop also covers the sum of the weights, and the maximum score, which is then overwritten.
  for (std::size_t index = 0; index < head_dim + 2; index += V::kLanes) {
    V::store(running + index,
             V::fma(V::load(next + index), next_factor, V::load(running + index) * running_factor));
  }
  running[head_dim] = max_score;
}

}  // namespace sedum
