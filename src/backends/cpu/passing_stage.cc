// Attention that keeps nothing. A worker lays one head of one text or tile out in its own scratch,
// from the start of a block, and takes queries through it there. So keys stay in the core's cache,
// and a text's result does not depend on what was packed beside it.
#include <algorithm>
#include <array>
#include <numbers>

#include "backends/cpu/stages.h"
#include "backends/positions.h"

namespace sedum {
namespace {

constexpr std::size_t kLead = 16;  // In rows.

class PassingRun {
 public:
  PassingRun(const AttentionStage& stage, const Pass& pass)
      : stage_(stage),
        pass_(pass),
        node_(pass.graph.nodes[stage.node]),
        spec_(pass.graph.caches[node_.index]),
        format_(pass.weights.caches[node_.index]),
        kernels_(*pass.layout.layers[node_.index].kernels),
        head_dim_(round_up(node_.group, kHeadDimUnit)),
        block_bytes_(cache_block_bytes(head_dim_, kernels_.element_bytes)),
        sharing_(node_.columns / node_.group / spec_.heads) {}

  void run() const {
    const TextRows tile{0, pass_.rows()};
    const auto texts = pass_.step.texts.empty() ? std::span(&tile, 1) : pass_.step.texts;
    const std::size_t longest = std::ranges::max(texts, {}, &TextRows::size).size();
    // A masked position weighs zero, but what another layer left there may read as a NaN.
    for (const WorkerScratch& scratch : pass_.space.workers)
      std::fill_n(scratch.blocks, divide_up(longest, kBlockPositions) * block_bytes_, 0);

    // With too few heads to share out, their queries are shared too, and keys are laid out twice.
    const std::size_t heads = texts.size() * spec_.heads;
    const std::size_t parts =
        std::min(divide_up(4 * pass_.pool.active(), heads), divide_up(longest, kChunkPositions));
    pass_.pool.for_each(heads * parts, [&](std::size_t item, std::size_t worker) {
      const Head head{texts[item / parts / spec_.heads], item / parts % spec_.heads,
                      pass_.space.workers[worker]};
      const std::size_t queries = head.text.size() * sharing_;
      const std::size_t start = item % parts * kQueriesPerItem;
      if (start >= queries) return;
      lay_out(head);
      for (std::size_t first = start; first < queries; first += parts * kQueriesPerItem)
        attend(head, first, std::min(kQueriesPerItem, queries - first));
    });
  }

 private:
  struct Head {
    TextRows text;
    std::size_t index;  // Among the key heads.
    const WorkerScratch& scratch;
  };

  bool is_int8() const { return format_.precision == CachePrecision::kInt8; }

  // One head of an input, padded with zeros. For int8 it is evened out and rotated.
  const float* prepared(std::size_t input, std::size_t row, std::size_t head, const float* factors,
                        float* out) const {
    const float* values = pass_.apply(stage_.inputs[input], row, head * node_.group, out);
    if (head_dim_ > node_.group) {
      pass_.kernels.scale(values, 1, std::exchange(factors, nullptr), node_.group, out);
      std::fill(out + node_.group, out + head_dim_, 0.0F);
      values = out;
    }
    if (!is_int8()) return values;
    pass_.kernels.hadamard(values, factors, head_dim_, hadamard_block_for(head_dim_), out);
    return out;
  }

  const float* factors_of(const float* all, const Head& head) const {
    return is_int8() ? all + head.index * node_.group : nullptr;
  }

  // A head is a few lines in each of many rows, which no processor prefetches by itself. Positions
  // past its end are those of the head that comes next.
  void prefetch_input(std::size_t input, const Head& head, std::size_t position) const {
    std::size_t row = head.text.first + position;
    std::size_t index = head.index;
    if (position >= head.text.size()) {
      index = (index + 1) % spec_.heads;
      if (index > 0) row -= head.text.size();
    }
    if (row >= pass_.end_row()) return;
    const std::size_t width = node_.group * (input == 0 ? sharing_ : 1);
    prefetch(pass_.buffer(stage_.inputs[input].source).row(row) + index * width,
             width * sizeof(float));
  }

  void lay_out(const Head& head) const {
    const WorkerScratch& scratch = head.scratch;
    const std::size_t size = head.text.size();
    for (std::size_t position = 0; position < size; ++position) {
      const std::size_t row = head.text.first + position;
      for (std::size_t input = 1; input < 3; ++input)
        prefetch_input(input, head, position + std::min(kLead, size));
      kernels_.append(
          prepared(1, row, head.index, factors_of(format_.key_factors, head), scratch.row),
          prepared(2, row, head.index, nullptr, scratch.second_row), head_dim_,
          scratch.blocks + position / kBlockPositions * block_bytes_, position % kBlockPositions);
    }
    if (!node_.weight) return;
    // Each query's biases start one place earlier in this than the last's did.
    const float* table = pass_.weights.vector(node_.weight);
    for (std::size_t place = 0; place < 2 * size; ++place) {
      scratch.distance_biases[place] =
          table[distance_bucket(size - 1, place) * spec_.heads + head.index] *
          std::numbers::log2e_v<float>;
    }
  }

  // Queries are numbered by row and then by query head.
  void attend(const Head& head, std::size_t first, std::size_t count) const {
    const WorkerScratch& scratch = head.scratch;
    const auto row_of = [&](std::size_t query) { return head.text.first + query / sharing_; };
    const auto head_of = [&](std::size_t query) {
      return head.index * sharing_ + query % sharing_;
    };
    for (std::size_t query = first; query < first + count; ++query) {
      prefetch_input(0, head, query / sharing_ + std::min(kLead, head.text.size()));
      kernels_.encode_query(prepared(0, row_of(query), head_of(query),
                                     factors_of(format_.query_factors, head), scratch.row),
                            head_dim_, node_.scale,
                            scratch.queries + (query - first) * query_bytes(head_dim_));
    }

    const std::size_t floats = partial_floats(head_dim_);
    float* running = scratch.partials;
    float* next = running + count * floats;
    attend_chunk(head, first, count, 0, running);
    const std::size_t end = end_seen(head, first + count - 1);
    for (std::size_t start = kChunkPositions; start < end; start += kChunkPositions) {
      attend_chunk(head, first, count, start, next);
      for (std::size_t offset = 0; offset < count * floats; offset += floats)
        pass_.kernels.merge_partials(running + offset, next + offset, head_dim_);
    }

    for (std::size_t query = first; query < first + count; ++query, running += floats) {
      if (is_int8())
        pass_.kernels.hadamard(running, nullptr, head_dim_, hadamard_block_for(head_dim_), running);
      pass_.kernels.scale(
          running, 1 / running[head_dim_ + 1], nullptr, node_.group,
          pass_.buffer(stage_.node).row(row_of(query)) + head_of(query) * node_.group);
    }
  }

  std::size_t end_seen(const Head& head, std::size_t query) const {
    return spec_.is_whole ? head.text.size() : query / sharing_ + 1;
  }

  void attend_chunk(const Head& head, std::size_t first, std::size_t count, std::size_t start,
                    float* partials) const {
    std::array<KeyRange, kQueriesPerItem> visible{};
    for (std::size_t index = 0; index < count; ++index) {
      visible[index].end = static_cast<std::uint16_t>(
          std::clamp(end_seen(head, first + index), start, start + kChunkPositions) - start);
    }
    AttentionChunk work{.head_dim = head_dim_,
                        .count = count,
                        .queries = head.scratch.queries,
                        .visible = visible.data(),
                        .partials = partials};
    if (node_.weight) {
      work.biases = head.scratch.distance_biases + (head.text.size() - 1 - first) + start;
      work.bias_stride = -1;
    }
    for (std::size_t block = 0; block < kChunkBlocks; ++block)
      work.blocks[block] = head.scratch.blocks + (start / kBlockPositions + block) * block_bytes_;
    kernels_.attend(work);
  }

  const AttentionStage& stage_;
  const Pass& pass_;
  const Node& node_;
  const CacheSpec& spec_;
  const CacheFormat& format_;
  const AttentionKernels& kernels_;
  std::size_t head_dim_;  // Padded for the kernels.
  std::size_t block_bytes_;
  std::size_t sharing_;  // Query heads for each key head.
};

}  // namespace

void run_passing_attention(const AttentionStage& stage, const Pass& pass) {
  PassingRun(stage, pass).run();
}

}  // namespace sedum
