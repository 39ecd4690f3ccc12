// Attention that keeps no KV cache. A worker lays one head of one sequence or grid out in its own
// scratch, from the start of a block, and takes the queries through it there. So keys stay in the
// core's cache, and a sequence's result does not depend on what was packed beside it.
#include <algorithm>
#include <array>
#include <numbers>

#include "backends/cpu/stages.h"
#include "backends/positions.h"

namespace sedum {
namespace {

constexpr std::size_t kLead = 16;  // In rows.

class TransientAttention {
 public:
  TransientAttention(const AttentionStage& stage, const Pass& pass)
      : stage_(stage),
        pass_(pass),
        op_(*stage.use.attention),
        spec_(pass.model.kv_caches[op_.cache]),
        format_(pass.weights.kv_caches[op_.cache]),
        kernels_(*pass.context.layout.layers[op_.cache].kernels),
        head_dim_(round_up(op_.head_dim, kHeadDimUnit)),
        block_bytes_(cache_block_bytes(head_dim_, format_.precision)),
        sharing_(pass.graph.nodes[stage.node].columns / op_.head_dim / spec_.heads) {}

  void run() const {
    const Sequence grid{0, pass_.rows()};
    const auto sequences =
        pass_.step.input.sequences.empty() ? std::span(&grid, 1) : pass_.step.input.sequences;
    const std::size_t longest = std::ranges::max(sequences, {}, &Sequence::size).size();
    // A masked position weighs zero, but what another layer left there may read as a NaN.
    for (const WorkerScratch& scratch : pass_.space.workers)
      std::fill_n(scratch.blocks, divide_up(longest, kBlockPositions) * block_bytes_, 0);

    // With too few heads to share out, their queries are shared too, and keys are laid out twice.
    const std::size_t heads = sequences.size() * spec_.heads;
    const std::size_t parts =
        std::min(divide_up(4 * pass_.pool.active(), heads), divide_up(longest, kChunkPositions));
    pass_.pool.for_each(heads * parts, [&](std::size_t item, std::size_t worker) {
      const Head head{sequences[item / parts / spec_.heads], item / parts % spec_.heads,
                      pass_.space.workers[worker]};
      const std::size_t queries = head.sequence.size() * sharing_;
      const std::size_t start = item % parts * kQueriesPerItem;
      if (start >= queries) return;
      lay_out(head);
      for (std::size_t first = start; first < queries; first += parts * kQueriesPerItem)
        attend(head, first, std::min(kQueriesPerItem, queries - first));
    });
  }

 private:
  struct Head {
    Sequence sequence;
    std::size_t index;  // Among the key heads.
    const WorkerScratch& scratch;
  };

  // One head of an input, padded with zeros. For int8 it is smoothed and transformed.
  const float* prepared(const Prologue& input, std::size_t row, std::size_t head,
                        const float* factors, float* out) const {
    const float* values = pass_.apply(input, row, head * op_.head_dim, out);
    if (head_dim_ > op_.head_dim) {
      pass_.kernels.scale(values, 1, std::exchange(factors, nullptr), op_.head_dim, out);
      std::fill(out + op_.head_dim, out + head_dim_, 0.0F);
      values = out;
    }
    if (!format_.uses_hadamard()) return values;
    pass_.kernels.hadamard(values, factors, head_dim_, hadamard_block_for(head_dim_), out);
    return out;
  }

  const float* factors_of(const float* all, const Head& head) const {
    return format_.uses_hadamard() ? all + head.index * op_.head_dim : nullptr;
  }

  // A head is a few lines in each of many rows, which no processor prefetches by itself. Positions
  // past its end are those of the head that comes next.
  void prefetch_input(const Prologue& input, std::size_t width, const Head& head,
                      std::size_t position) const {
    std::size_t row = head.sequence.first + position;
    std::size_t index = head.index;
    if (position >= head.sequence.size()) {
      index = (index + 1) % spec_.heads;
      if (index > 0) row -= head.sequence.size();
    }
    if (row >= pass_.end_row()) return;
    prefetch(pass_.buffer(input.source).row(row) + index * width, width * sizeof(float));
  }

  void lay_out(const Head& head) const {
    const WorkerScratch& scratch = head.scratch;
    const std::size_t size = head.sequence.size();
    for (std::size_t position = 0; position < size; ++position) {
      const std::size_t row = head.sequence.first + position;
      for (const Prologue* input : {&stage_.keys, &stage_.values})
        prefetch_input(*input, op_.head_dim, head, position + std::min(kLead, size));
      kernels_.append(prepared(stage_.keys, row, head.index,
                               factors_of(format_.key_smoothing, head), scratch.row),
                      prepared(stage_.values, row, head.index, nullptr, scratch.second_row),
                      head_dim_, scratch.blocks + position / kBlockPositions * block_bytes_,
                      position % kBlockPositions);
    }
    if (!op_.distance_bias) return;
    // Each query's biases start one place earlier in this than the last's did.
    const float* table = pass_.weights.vector(op_.distance_bias);
    for (std::size_t place = 0; place < 2 * size; ++place) {
      scratch.distance_biases[place] =
          table[distance_bucket(size - 1, place) * spec_.heads + head.index] *
          std::numbers::log2e_v<float>;
    }
  }

  // Queries are numbered by row and then by query head.
  void attend(const Head& head, std::size_t first, std::size_t count) const {
    const WorkerScratch& scratch = head.scratch;
    const auto row_of = [&](std::size_t query) { return head.sequence.first + query / sharing_; };
    const auto head_of = [&](std::size_t query) {
      return head.index * sharing_ + query % sharing_;
    };
    for (std::size_t query = first; query < first + count; ++query) {
      prefetch_input(stage_.queries, op_.head_dim * sharing_, head,
                     query / sharing_ + std::min(kLead, head.sequence.size()));
      kernels_.encode_query(prepared(stage_.queries, row_of(query), head_of(query),
                                     factors_of(format_.query_smoothing, head), scratch.row),
                            head_dim_, op_.scale,
                            scratch.queries + (query - first) * query_bytes(head_dim_));
    }

    const std::size_t floats = partial_floats(head_dim_);
    float* running = scratch.partials;
    float* next = running + count * floats;
    const std::size_t begin = first_visible(first) / kChunkPositions * kChunkPositions;
    attend_chunk(head, first, count, begin, running);
    const std::size_t end = end_visible(head, first + count - 1);
    for (std::size_t start = begin + kChunkPositions; start < end; start += kChunkPositions) {
      attend_chunk(head, first, count, start, next);
      for (std::size_t offset = 0; offset < count * floats; offset += floats)
        pass_.kernels.merge_partials(running + offset, next + offset, head_dim_);
    }

    for (std::size_t query = first; query < first + count; ++query, running += floats) {
      if (format_.uses_hadamard())
        pass_.kernels.hadamard(running, nullptr, head_dim_, hadamard_block_for(head_dim_), running);
      pass_.kernels.scale(
          running, 1 / running[head_dim_ + 1], nullptr, op_.head_dim,
          pass_.buffer(stage_.node).row(row_of(query)) + head_of(query) * op_.head_dim);
    }
  }

  std::size_t first_visible(std::size_t query) const {
    return spec_.first_visible(query / sharing_);
  }

  std::size_t end_visible(const Head& head, std::size_t query) const {
    return spec_.end_visible(query / sharing_, head.sequence.size());
  }

  void attend_chunk(const Head& head, std::size_t first, std::size_t count, std::size_t start,
                    float* partials) const {
    std::array<KeyRange, kQueriesPerItem> visible{};
    for (std::size_t index = 0; index < count; ++index) {
      visible[index] =
          keys_in_chunk(start, first_visible(first + index), end_visible(head, first + index));
    }
    AttentionChunk work{.head_dim = head_dim_,
                        .count = count,
                        .queries = head.scratch.queries,
                        .visible = visible.data(),
                        .partials = partials,
                        .soft_cap = op_.soft_cap};
    if (op_.distance_bias) {
      work.biases = head.scratch.distance_biases + (head.sequence.size() - 1 - first) + start;
      work.bias_stride = -1;
    }
    for (std::size_t block = 0; block < kChunkBlocks; ++block)
      work.blocks[block] = head.scratch.blocks + (start / kBlockPositions + block) * block_bytes_;
    kernels_.attend(work);
  }

  const AttentionStage& stage_;
  const Pass& pass_;
  const ops::Attention& op_;
  const KvCacheSpec& spec_;
  const KvCacheFormat& format_;
  const AttentionKernels& kernels_;
  std::size_t head_dim_;  // Padded for the kernels.
  std::size_t block_bytes_;
  std::size_t sharing_;  // Query heads for each key head.
};

}  // namespace

void run_transient_attention(const AttentionStage& stage, const Pass& pass) {
  TransientAttention(stage, pass).run();
}

}  // namespace sedum
