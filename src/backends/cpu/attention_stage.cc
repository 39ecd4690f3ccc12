// Attention: every row's key and value join the cache, and then queries are taken through it.
//
// For an int8 cache, queries and keys are first evened out against each other, and all three are
// rotated, so that one scale a head is enough. The output is rotated back.
#include <algorithm>
#include <array>

#include "backends/cpu/stages.h"

namespace sedum {
namespace {

class AttentionRun {
 public:
  AttentionRun(const AttentionStage& stage, const Pass& pass)
      : stage_(stage),
        pass_(pass),
        node_(pass.graph.nodes[stage.node]),
        cache_(*static_cast<KvCache*>(pass.step.state)),
        format_(pass.weights.caches[node_.index]),
        kernels_(*pass.layout.layers[node_.index].kernels),
        head_dim_(node_.group),
        key_heads_(pass.graph.caches[node_.index].heads),
        sharing_(node_.columns / head_dim_ / key_heads_) {}

  void run() const {
    const std::size_t queries = pass_.rows() * sharing_;
    const bool one_item = queries > 0 && queries <= kQueriesPerItem;
    const std::size_t chunks = divide_up(pass_.step.position + pass_.end_row(), kChunkPositions);
    if (one_item && chunks == 1 && pass_.end_row() <= kFewRows) return run_by_heads(queries);

    append_by_spans();
    if (one_item && chunks > 1 && pass_.pool.active() > 1 &&
        key_heads_ * chunks * queries <= kSharedPartials) {
      return attend_by_chunks(queries, chunks);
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

  std::size_t row_of(std::size_t query) const { return pass_.first_row + query / sharing_; }
  std::size_t length_of(std::size_t query) const { return pass_.step.position + row_of(query) + 1; }

  std::size_t chunks_of(const Queries& queries) const {
    return divide_up(length_of(queries.first + queries.count - 1), kChunkPositions);
  }

  std::uint8_t* encoded(std::size_t head, std::size_t query) const {
    return pass_.space.queries + (head * pass_.rows() * sharing_ + query) * query_bytes(head_dim_);
  }

  const float* rotated(const float* values, const float* factors, std::size_t head,
                       float* out) const {
    if (format_.precision != CachePrecision::kInt8) return values;
    pass_.kernels.rotate(values, factors == nullptr ? nullptr : factors + head * head_dim_,
                         head_dim_, rotation_for(head_dim_), out);
    return out;
  }

  void prefetch_inputs(std::size_t head, std::size_t row) const {
    const std::size_t start = head * head_dim_;
    pass_.prefetch_for(stage_.keys, row, start, head_dim_);
    pass_.prefetch_for({stage_.values}, row, start, head_dim_);
    pass_.prefetch_for(stage_.queries, row, start * sharing_, head_dim_ * sharing_);
    if (format_.precision != CachePrecision::kInt8) return;
    prefetch(format_.key_factors + start, head_dim_ * sizeof(float));
    prefetch(format_.query_factors + start, head_dim_ * sizeof(float));
  }

  // Early in a reply there is little to do but wait for memory, so a head stays on one core, which
  // asks for the next while it works.
  void run_by_heads(std::size_t queries) const {
    pass_.pool.for_each(key_heads_, [&](std::size_t head, std::size_t worker) {
      append_rows(head, 0, pass_.end_row(), pass_.space.workers[worker]);
      if (head + 1 < key_heads_) prefetch_inputs(head + 1, 0);
      attend({head, 0, queries}, pass_.space.workers[worker]);
    });
  }

  void append_by_spans() const {
    const std::size_t lead = pass_.step.position % kAppendSpan;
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
    for (std::size_t row = first, fetched = first; row < end; ++row) {
      for (; fetched < std::min(row + kRowsAhead, end); ++fetched) prefetch_inputs(head, fetched);
      append(head, row, scratch);
      if (row >= pass_.first_row) encode_queries(head, row, scratch);
    }
  }

  void append(std::size_t head, std::size_t row, const WorkerScratch& scratch) const {
    const std::size_t position = pass_.step.position + row;
    const float* key = pass_.apply(stage_.keys, row, head * head_dim_, scratch.row);
    const float* value = pass_.buffer(stage_.values).row(row) + head * head_dim_;
    kernels_.append(rotated(key, format_.key_factors, head, scratch.row),
                    rotated(value, nullptr, head, scratch.second_row), head_dim_,
                    cache_.block(node_.index, head, position / kBlockPositions),
                    position % kBlockPositions);
  }

  void encode_queries(std::size_t head, std::size_t row, const WorkerScratch& scratch) const {
    for (std::size_t member = 0; member < sharing_; ++member) {
      const std::size_t column = (head * sharing_ + member) * head_dim_;
      const float* query = pass_.apply(stage_.queries, row, column, scratch.row);
      kernels_.encode_query(rotated(query, format_.query_factors, head, scratch.row), head_dim_,
                            node_.scale,
                            encoded(head, (row - pass_.first_row) * sharing_ + member));
    }
  }

  void attend_chunk(const Queries& queries, std::size_t chunk, float* partials) const {
    const std::size_t start = chunk * kChunkPositions;
    std::array<std::uint32_t, kQueriesPerItem> visible{};
    for (std::size_t index = 0; index < queries.count; ++index) {
      const std::size_t length = length_of(queries.first + index);
      visible[index] = std::clamp(length, start, start + kChunkPositions) - start;
    }
    AttentionChunk work{.head_dim = head_dim_,
                        .count = queries.count,
                        .queries = encoded(queries.head, queries.first),
                        .visible = visible.data(),
                        .partials = partials};
    const bool goes_on = chunk + 1 < chunks_of(queries);
    const std::size_t next_head = goes_on ? queries.head : (queries.head + 1) % key_heads_;
    const std::size_t next_chunk = goes_on ? chunk + 1 : 0;
    for (std::size_t block = 0; block < kChunkBlocks; ++block) {
      work.blocks[block] = cache_.block(node_.index, queries.head, chunk * kChunkBlocks + block);
      work.next_blocks[block] =
          cache_.block(node_.index, next_head, next_chunk * kChunkBlocks + block);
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
      pass_.kernels.scale(rotated(partials, nullptr, 0, partials), 1 / partials[head_dim_ + 1],
                          nullptr, head_dim_,
                          pass_.buffer(stage_.node).row(row_of(query)) + column);
      partials += partial_floats(head_dim_);
    }
  }

  void attend(const Queries& queries, const WorkerScratch& scratch) const {
    float* running = scratch.partials;
    float* next = running + queries.count * partial_floats(head_dim_);
    attend_chunk(queries, 0, running);
    for (std::size_t chunk = 1; chunk < chunks_of(queries); ++chunk) {
      attend_chunk(queries, chunk, next);
      merge(queries, running, next);
    }
    write(queries, running);
  }

  void attend_by_chunks(std::size_t queries, std::size_t chunks) const {
    const auto partials = [&](std::size_t head, std::size_t chunk) {
      return pass_.space.shared_partials +
             (head * chunks + chunk) * queries * partial_floats(head_dim_);
    };
    pass_.pool.for_each(key_heads_ * chunks, [&](std::size_t item, std::size_t /*worker*/) {
      const std::size_t head = item / chunks;
      attend_chunk({head, 0, queries}, item % chunks, partials(head, item % chunks));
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
  const Node& node_;
  const KvCache& cache_;
  const CacheFormat& format_;
  const AttentionKernels& kernels_;
  std::size_t head_dim_;
  std::size_t key_heads_;
  std::size_t sharing_;  // Query heads for each key head.
};

}  // namespace

void run_stage(const AttentionStage& stage, Pass& pass) {
  if (stage.last) pass.keep_only_wanted_rows();
  AttentionRun(stage, pass).run();
}

}  // namespace sedum
