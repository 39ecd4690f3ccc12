#include "backends/cpu/chunk_attention.h"

#include "backends/cpu/plane.h"

namespace sedum {
namespace {

struct ChunkScratch {
  ChunkScratch(const ops::ChunkAttention& op, Carver& memory)
      : ChunkScratch(op.head_dim, op.greatest_distance() + op.longest_chunk, memory) {}

  float* keys;  // These two are one head's, as [key][channel].
  float* values;
  float* queries;          // [channel][query]
  float* scores;           // [key][query]
  float* distance_scores;  // [distance][query]
  float* weights;          // [query][key]

 private:
  ChunkScratch(std::size_t head_dim, std::size_t rows, Carver& memory)
      : keys(memory.take<float>(rows * head_dim)),
        values(memory.take<float>(rows * head_dim)),
        queries(memory.take<float>(head_dim * kMaxChunkRows)),
        scores(memory.take<float>(rows * kMaxChunkRows)),
        distance_scores(memory.take<float>(rows * kMaxChunkRows)),
        weights(memory.take<float>(kMaxChunkRows * rows)) {}
};

// One head of one chunk. Positions are counted from the start of the stream.
struct Chunk {
  const ops::ChunkAttention& op;
  const Pass& pass;
  const ChunkScratch& scratch;
  std::size_t column;  // The head's first.
  std::size_t first_key;
  std::size_t first;
  std::size_t end;

  std::size_t row_of(std::size_t position) const {
    return position - pass.step.input.stream.position;
  }

  void gather(const Plane& from, float* out) const {
    for (std::size_t key = first_key; key < end; ++key)
      out = std::copy_n(from.at(key) + column, op.head_dim, out);
  }

  void score(NodeId queries, const FloatRows& keys, float* out) const {
    std::fill_n(scratch.queries, op.head_dim * kMaxChunkRows, 0.0F);
    for (std::size_t query = first; query < end; ++query) {
      const float* values = pass.buffer(queries).row(row_of(query)) + column;
      for (std::size_t channel = 0; channel < op.head_dim; ++channel)
        scratch.queries[channel * kMaxChunkRows + query - first] = values[channel];
    }
    pass.kernels.multiply_columns({.left = keys,
                                   .right = scratch.queries,
                                   .columns = kMaxChunkRows,
                                   .scale = op.scale,
                                   .out = out,
                                   .stride = kMaxChunkRows});
  }

  void attend(const Buffer& out) const {
    const std::size_t keys = end - first_key;
    const std::size_t queries = end - first;
    score(op.queries, {scratch.keys, keys, op.head_dim, op.head_dim}, scratch.scores);
    // They start with the distance from the first key to the last query.
    const Tensor& table = pass.weights.tensors[op.distance_keys];
    const float* distances = table.floats() + (op.greatest_distance() - (keys - 1)) * table.columns;
    score(op.distance_queries, {distances + column, keys + queries - 1, op.head_dim, table.columns},
          scratch.distance_scores);

    for (std::size_t query = 0; query < queries; ++query) {
      float* weights = scratch.weights + query * keys;
      for (std::size_t key = 0; key < keys; ++key) {
        weights[key] = scratch.scores[key * kMaxChunkRows + query] +
                       scratch.distance_scores[(key + queries - 1 - query) * kMaxChunkRows + query];
      }
      const float peak = *std::max_element(weights, weights + keys);
      const float total = pass.kernels.exponentials(weights, peak, 1, keys, weights);
      pass.kernels.scale(weights, 1 / total, nullptr, keys, weights);
    }
    pass.kernels.multiply_columns({.left = {scratch.weights, queries, keys, keys},
                                   .right = scratch.values,
                                   .columns = op.head_dim,
                                   .scale = 1,
                                   .out = out.row(row_of(first)) + column,
                                   .stride = out.stride});
  }
};

}  // namespace

std::size_t chunk_attention_floats(const ops::ChunkAttention& op) {
  Carver measurer;
  const ChunkScratch unplaced(op, measurer);
  return measurer.used() / sizeof(float);
}

void attend_by_chunks(const ops::ChunkAttention& op, const Buffer& out, const Pass& pass) {
  const Plane keys = Plane::of(op.added.keys, pass, op.keys);
  const Plane values = Plane::of(op.added.values, pass, op.values);
  const std::size_t size = pass.step.input.stream.chunk_for(op);
  const std::size_t chunks = divide_up(pass.rows(), size);
  pass.pool.for_each(
      keys.columns / op.head_dim * chunks, [&](std::size_t item, std::size_t worker) {
        Carver memory(reinterpret_cast<std::uint8_t*>(pass.space.workers[worker].chunk));
        const ChunkScratch scratch(op, memory);
        const std::size_t first = keys.first + item % chunks * size;
        const Chunk chunk{.op = op,
                          .pass = pass,
                          .scratch = scratch,
                          .column = item / chunks * op.head_dim,
                          .first_key = op.first_visible(first, size),
                          .first = first,
                          .end = std::min(first + size, keys.length)};
        chunk.gather(keys, scratch.keys);
        chunk.gather(values, scratch.values);
        chunk.attend(out);
      });
  keys.keep_last_rows();
  values.keep_last_rows();
}

}  // namespace sedum
