// Attention over the KV cache: every row's key and value join it, and then the queries go through
// it in chunks of positions, as in FlashAttention, so the matrix of scores is never stored.
//
// For an int8 cache, queries and keys are first smoothed against each other, and all three go
// through a Hadamard transform, so that one scale a head is enough. The output is transformed back.
#include <algorithm>
#include <array>
#include <numbers>

#include "backends/cpu/stages.h"
#include "base/build.h"

namespace sedum {
namespace {

class AttentionRun {
 public:
  AttentionRun(const AttentionStage& stage, const Pass& pass)
      : stage_(stage),
        pass_(pass),
        op_(stage.use.attention),
        layer_(stage.use.cache),
        spec_(pass.model.kv_caches[layer_]),
        cache_(pass.state().cache),
        format_(pass.weights.kv_caches[layer_]),
        kernels_(*pass.context.layout.layers[layer_].kernels),
        head_dim_(spec_.head_dim),
        key_heads_(spec_.heads),
        sharing_(pass.graph.nodes[stage.node].columns / head_dim_ / key_heads_),
        uses_hadamard_(format_.uses_hadamard()) {}

  void run() const {
    if (spec_.is_bidirectional && stage_.use.added) clear_last_blocks();
    append_by_spans();
    if (op_ == nullptr) return;
    if (op_->relative) gather_distance_keys();
    const std::size_t queries = pass_.rows() * sharing_;
    if (queries > 0 && queries <= kQueriesPerItem && pass_.pool.active() > 1 && !op_->relative) {
      const std::size_t chunks = chunks_of({0, 0, queries}).size();
      if (chunks > 1 && key_heads_ * chunks * queries <= kSharedPartials) {
        return attend_by_chunks(queries);
      }
    }
    const std::size_t items = divide_up(queries, kQueriesPerItem);
    pass_.pool.for_each(key_heads_ * items, [&](std::size_t item, std::size_t worker) {
      const std::size_t first = item % items * kQueriesPerItem;
      attend({item / items, first, std::min(kQueriesPerItem, queries - first)},
             pass_.space.workers[worker]);
    });
  }

 private:
  // A range of one key head's queries, which are numbered by row and then by query head.
  struct Queries {
    std::size_t head;
    std::size_t first;
    std::size_t count;
  };

  struct Chunks {
    std::size_t first;
    std::size_t end;

    std::size_t size() const { return end - first; }
  };

  std::size_t row_of(std::size_t query) const { return pass_.first_row + query / sharing_; }
  std::size_t position_of(std::size_t query) const {
    return pass_.step.input.position + row_of(query);
  }

  std::size_t end_visible(std::size_t position) const {
    if (spec_.is_bidirectional) return pass_.state().encoder_rows;
    const std::size_t first = pass_.step.input.position;
    return first + pass_.step.end_of_visible(position - first);
  }

  Chunks chunks_of(const Queries& queries) const {
    return {
        spec_.first_visible(position_of(queries.first)) / kChunkPositions,
        divide_up(end_visible(position_of(queries.first + queries.count - 1)), kChunkPositions)};
  }

  std::uint8_t* encoded(std::size_t head, std::size_t query) const {
    return pass_.space.queries + (head * pass_.rows() * sharing_ + query) * query_bytes(head_dim_);
  }

  const float* transformed(const float* values, const float* factors, std::size_t head,
                           float* out) const {
    if (!uses_hadamard_) return values;
    pass_.kernels.hadamard(values, factors == nullptr ? nullptr : factors + head * head_dim_,
                           head_dim_, hadamard_block_for(head_dim_), out);
    return out;
  }

  void prefetch_inputs(std::size_t head, std::size_t row) const {
    const std::size_t start = head * head_dim_;
    if (stage_.use.added) {
      pass_.prefetch_for(stage_.keys, row, start, head_dim_);
      pass_.prefetch_for(stage_.values, row, start, head_dim_);
    }
    if (op_ != nullptr)
      pass_.prefetch_for(stage_.queries, row, start * sharing_, head_dim_ * sharing_);
    if (!uses_hadamard_) return;
    prefetch(format_.key_smoothing + start, head_dim_ * sizeof(float));
    prefetch(format_.query_smoothing + start, head_dim_ * sizeof(float));
  }

  // A masked position weighs zero, but what another layer left there may read as a NaN.
  void clear_last_blocks() const {
    for (std::size_t head = 0; head < key_heads_; ++head) {
      std::fill_n(cache_.block(layer_, head, (pass_.rows() - 1) / kBlockPositions),
                  pass_.context.layout.layers[layer_].head_bytes, 0);
    }
  }

  std::size_t offset_blocks() const { return divide_up(2 * pass_.rows(), kBlockPositions); }

  float* distance_keys(std::size_t head, std::size_t block) const {
    return pass_.space.distance_keys +
           (head * offset_blocks() + block) * head_dim_ * kBlockPositions;
  }

  void gather_distance_keys() const {
    const Buffer keys = pass_.buffer(op_->relative->keys);
    pass_.pool.for_each(
        key_heads_ * offset_blocks(), [&](std::size_t item, std::size_t /*worker*/) {
          const std::size_t head = item % key_heads_;
          const std::size_t first = item / key_heads_ * kBlockPositions;
          float* out = distance_keys(head, item / key_heads_);
          for (std::size_t slot = 0; slot < kBlockPositions; ++slot) {
            const float* key =
                keys.row(std::min(first + slot, 2 * pass_.rows() - 1)) + head * head_dim_;
            for (std::size_t channel = 0; channel < head_dim_; ++channel)
              out[channel * kBlockPositions + slot] = key[channel];
          }
        });
  }

  // Each query meets the offsets from one place earlier than the last did. So a stride of one less
  // lines them up by key.
  Buffer score_distances(const Queries& queries, const Buffer& scores) const {
    const Buffer given = pass_.buffer(op_->relative->queries);
    const std::size_t start = pass_.rows() - 1 - queries.first;  // Of the first query's offsets.
    for (std::size_t block = (start + 1 - queries.count) / kBlockPositions;
         block * kBlockPositions < start + pass_.rows(); ++block) {
      pass_.kernels.multiply_columns({.left = {given.row(queries.first) + queries.head * head_dim_,
                                               queries.count, head_dim_, given.stride},
                                      .right = distance_keys(queries.head, block),
                                      .columns = kBlockPositions,
                                      .scale = op_->scale * std::numbers::log2e_v<float>,
                                      .out = scores.data + block * kBlockPositions,
                                      .stride = scores.stride});
    }
    return {scores.data + start, scores.stride - 1};
  }

  void append_by_spans() const {
    const std::size_t lead = pass_.step.input.position % kAppendSpan;
    const std::size_t spans = divide_up(lead + pass_.end_row(), kAppendSpan);
    pass_.pool.for_each(spans * key_heads_, [&](std::size_t item, std::size_t worker) {
      const std::size_t start = item / key_heads_ * kAppendSpan;
      append_rows(item % key_heads_, std::max(start, lead) - lead,
                  std::min(start + kAppendSpan - lead, pass_.end_row()),
                  pass_.space.workers[worker]);
    });
  }

  // Rows before the pass's first still give keys and values, but need no query.
  void append_rows(std::size_t head, std::size_t first, std::size_t end,
                   const WorkerScratch& scratch) const {
    constexpr std::size_t kRowsAhead = 4;
    const bool appends = stage_.use.added.has_value();
    if (!appends) first = std::max(first, pass_.first_row);
    for (std::size_t row = first, fetched = first; row < end; ++row) {
      for (; fetched < std::min(row + kRowsAhead, end); ++fetched) prefetch_inputs(head, fetched);
      if (appends) append(head, row, scratch);
      if (row >= pass_.first_row && op_ != nullptr) encode_queries(head, row, scratch);
    }
  }

  void append(std::size_t head, std::size_t row, const WorkerScratch& scratch) const {
    const std::size_t position = pass_.step.input.position + row;
    const float* key = pass_.apply(stage_.keys, row, head * head_dim_, scratch.row);
    const float* value = pass_.apply(stage_.values, row, head * head_dim_, scratch.second_row);
    kernels_.append(transformed(key, format_.key_smoothing, head, scratch.row),
                    transformed(value, nullptr, head, scratch.second_row), head_dim_,
                    cache_.block(layer_, head, position / kBlockPositions),
                    position % kBlockPositions);
  }

  void encode_queries(std::size_t head, std::size_t row, const WorkerScratch& scratch) const {
    for (std::size_t member = 0; member < sharing_; ++member) {
      const std::size_t column = (head * sharing_ + member) * head_dim_;
      const float* query = pass_.apply(stage_.queries, row, column, scratch.row);
      kernels_.encode_query(transformed(query, format_.query_smoothing, head, scratch.row),
                            head_dim_, op_->scale,
                            encoded(head, (row - pass_.first_row) * sharing_ + member));
    }
  }

  void attend_chunk(const Queries& queries, std::size_t chunk, float* partials,
                    const Buffer& biases = {}) const {
    const std::size_t start = chunk * kChunkPositions;
    std::array<KeyRange, kQueriesPerItem> visible{};
    for (std::size_t index = 0; index < queries.count; ++index) {
      const std::size_t position = position_of(queries.first + index);
      visible[index] = keys_in_chunk(start, spec_.first_visible(position), end_visible(position));
    }
    AttentionChunk work{.head_dim = head_dim_,
                        .count = queries.count,
                        .queries = encoded(queries.head, queries.first),
                        .visible = visible.data(),
                        .partials = partials,
                        .biases = biases.data == nullptr ? nullptr : biases.data + start,
                        .bias_stride = static_cast<std::ptrdiff_t>(biases.stride),
                        .soft_cap = op_->soft_cap};
    const Chunks chunks = chunks_of(queries);
    const bool goes_on = chunk + 1 < chunks.end;
    const std::size_t next_head = goes_on ? queries.head : (queries.head + 1) % key_heads_;
    const std::size_t next_chunk = goes_on ? chunk + 1 : chunks.first;
    for (std::size_t block = 0; block < kChunkBlocks; ++block) {
      work.blocks[block] = cache_.block(layer_, queries.head, chunk * kChunkBlocks + block);
      work.next_blocks[block] = cache_.block(layer_, next_head, next_chunk * kChunkBlocks + block);
    }
    kernels_.attend(work);
  }

  void merge(const Queries& queries, float* running, const float* next) const {
    for (std::size_t index = 0; index < queries.count; ++index) {
      const std::size_t offset = index * partial_floats(head_dim_);
      pass_.kernels.merge_partials(running + offset, next + offset, head_dim_);
    }
  }

  void write(const Queries& queries, float* partials) const {
    for (std::size_t query = queries.first; query < queries.first + queries.count; ++query) {
      const std::size_t column = (queries.head * sharing_ + query % sharing_) * head_dim_;
      pass_.kernels.scale(transformed(partials, nullptr, 0, partials), 1 / partials[head_dim_ + 1],
                          nullptr, head_dim_,
                          pass_.buffer(stage_.node).row(row_of(query)) + column);
      partials += partial_floats(head_dim_);
    }
  }

  void attend(const Queries& queries, const WorkerScratch& scratch) const {
    float* running = scratch.partials;
    float* next = running + queries.count * partial_floats(head_dim_);
    const Chunks chunks = chunks_of(queries);
    const Buffer biases =
        op_->relative ? score_distances(queries, scratch.distance_scores) : Buffer{};
    attend_chunk(queries, chunks.first, running, biases);
    for (std::size_t chunk = chunks.first + 1; chunk < chunks.end; ++chunk) {
      attend_chunk(queries, chunk, next, biases);
      merge(queries, running, next);
    }
    write(queries, running);
  }

  void attend_by_chunks(std::size_t queries) const {
    const Chunks range = chunks_of({0, 0, queries});
    const std::size_t chunks = range.size();
    const auto partials = [&](std::size_t head, std::size_t chunk) {
      return pass_.space.shared_partials +
             (head * chunks + chunk) * queries * partial_floats(head_dim_);
    };
    pass_.pool.for_each(key_heads_ * chunks, [&](std::size_t item, std::size_t /*worker*/) {
      const std::size_t head = item / chunks;
      attend_chunk({head, 0, queries}, range.first + item % chunks, partials(head, item % chunks));
    });
    pass_.pool.for_each(key_heads_, [&](std::size_t head, std::size_t /*worker*/) {
      for (std::size_t chunk = 1; chunk < chunks; ++chunk) {
        merge({head, 0, queries}, partials(head, 0), partials(head, chunk));
      }
      write({head, 0, queries}, partials(head, 0));
    });
  }

  const AttentionStage& stage_;
  const Pass& pass_;
  const ops::Attention* op_;  // Null if it only writes the cache.
  std::size_t layer_;
  const KvCacheSpec& spec_;
  const KvCache& cache_;
  const KvCacheFormat& format_;
  const AttentionKernels& kernels_;
  std::size_t head_dim_;
  std::size_t key_heads_;
  std::size_t sharing_;  // Query heads for each key head.
  bool uses_hadamard_;
};

}  // namespace

void run_stage(const AttentionStage& stage, Pass& pass) {
  if (pass.model.kv_caches[stage.use.cache].is_transient) {
    if constexpr (kHasEncoders) run_transient_attention(stage, pass);
    return;
  }
  if (pass.plan.last_writer == stage.node) pass.keep_only_wanted_rows();
  AttentionRun(stage, pass).run();
}

}  // namespace sedum
