#include "backends/npu/attention.h"

#include <bit>
#include <cmath>

#include "backends/positions.h"

namespace sedum::npu {
namespace {

// Scores stay within this, so that a masked one is below them all, and still within fp16.
constexpr float kGreatestScore = kGreatestValue / 4;
constexpr float kMasked = -3 * kGreatestScore;

// 128, 256, 512, 768, 1024, 1536, 2048, 3072 and so on.
std::size_t bucket_for(std::size_t keys) {
  const std::size_t power = std::bit_ceil(std::max(keys, kBlockRows));
  return power > 4 * kBlockRows && keys <= power / 4 * 3 ? power / 4 * 3 : power;
}

Wire batched_product(Wire left, Wire right) {
  Shape shape = left.shape();
  shape.back() = right.columns();
  return left.net->apply("MatMul", {left, right}, std::move(shape));
}

Wire scores_of(Wire queries, Wire keys) {
  return batched_product(queries, transposed(keys, {0, 2, 1}));
}

// Each query meets the distances from one place earlier than the last did. So reading the scores
// as rows that are one shorter lines them up by key.
Wire lined_up(Wire scores, std::size_t keys) {
  const std::size_t heads = scores.shape()[0];
  const std::size_t width = scores.columns();
  const Wire flat = reshaped(scores, {heads, kBlockRows * width});
  const Wire shifted = sliced(flat, 1, kBlockRows - 1, kBlockRows * (width - 1));
  return sliced(reshaped(shifted, {heads, kBlockRows, width - 1}), 2, 0, keys);
}

void lower(const AttentionShape& shape, Net& net) {
  const Wire queries = net.input({shape.heads, shape.sharing * kBlockRows, shape.head_dim});
  const Wire keys = net.input({shape.heads, shape.keys, shape.head_dim});
  const Wire values = net.input(keys.shape());
  const Wire mask = net.input({shape.is_biased ? shape.heads : 1, kBlockRows, shape.keys});
  const Wire by_key_head = scores_of(queries, keys);
  Wire scores = reshaped(by_key_head, {shape.heads * shape.sharing, kBlockRows, shape.keys});
  if (shape.is_relative) {
    const Wire distance_queries = net.input(queries.shape());
    const Wire distance_keys = net.input({shape.heads, kBlockRows + shape.keys, shape.head_dim});
    scores = scores + lined_up(scores_of(distance_queries, distance_keys), shape.keys);
  }
  const Wire weights = mapped("Softmax", scores + mask);
  const Wire mixed = batched_product(reshaped(weights, by_key_head.shape()), values);
  const Wire by_head = reshaped(mixed, {shape.heads * shape.sharing, kBlockRows, shape.head_dim});
  net.output(transposed(by_head, {1, 0, 2}));
}

// Positions in a cache, or else rows of the job.
struct Keys {
  std::size_t first;
  std::size_t end;

  std::size_t size() const { return end - first; }
  bool operator==(const Keys&) const = default;
};

class AttentionRun {
 public:
  AttentionRun(NodeId id, const Job& job)
      : id_(id),
        job_(job),
        op_(*job.graph.nodes[id].as<ops::Attention>()),
        kernels_(job.device.context.kernels),
        rows_(job.rows(id)),
        size_(op_.head_dim) {}

  // Blocks that are given the same keys run together, so that those are laid out once.
  Status run(AttentionPrograms& programs) {
    for (std::size_t first = 0, end = 0; first < rows_; first = end) {
      keys_ = keys_of_block(first);
      while (end < rows_ && keys_of_block(end) == keys_) end += kBlockRows;
      shape_ = programs.shape_for(job_.graph.nodes[id_], keys_.size());
      SEDUM_ASSIGN(const Program* program, programs.find(shape_));
      SEDUM_TRY(run_blocks(*program, first, end));
    }
    return {};
  }

 private:
  enum Place { kQueries, kKeys, kValues, kMask, kDistanceQueries, kDistanceKeys };

  const KvCacheSpec& spec() const { return job_.model.kv_caches[op_.cache]; }

  Keys visible_to(std::size_t row) const {
    const Step& step = job_.step;
    if (!step.input.sequences.empty()) {
      const Sequence& sequence =
          *std::ranges::upper_bound(step.input.sequences, row, {}, &Sequence::end);
      return {sequence.first, spec().is_bidirectional ? sequence.end : row + 1};
    }
    if (step.encodes()) return {0, rows_};
    return {spec().first_visible(step.input.position + row),
            step.input.position + step.end_of_visible(row)};
  }

  // Reading the cache costs more than a few masked keys do, so a decoder's blocks all share theirs.
  Keys keys_of_block(std::size_t first) const {
    if (!job_.step.encodes()) return {visible_to(0).first, visible_to(rows_ - 1).end};
    return {visible_to(first).first, visible_to(std::min(first + kBlockRows, rows_) - 1).end};
  }

  Status run_blocks(const Program& program, std::size_t first_row, std::size_t end_row) {
    std::vector<Floats> room(shape_.is_relative ? kDistanceKeys + 2 : kMask + 2);
    ports_.clear();
    for (std::size_t port = 0; port < room.size(); ++port) {
      SEDUM_ASSIGN(room[port], job_.device.scratch.take(program.port_floats(port)));
      ports_.push_back(room[port].get());
    }
    for (first_head_ = 0; first_head_ < spec().heads; first_head_ += shape_.heads) {
      const float longest_key = lay_out_keys();
      for (std::size_t first = first_row; first < end_row; first += kBlockRows) {
        float greatest_score = lay_out_queries(op_.queries, first, ports_[kQueries]) * longest_key;
        if (shape_.is_relative) greatest_score += lay_out_distances(first);
        if (!(greatest_score <= kGreatestScore)) return overflow();
        lay_out_mask(first);
        SEDUM_TRY(program.run(job_.step, ports_));
        collect(first);
      }
    }
    return {};
  }

  // Fills `count` rows with one head of an input's, from `first` on, and with zeros outside them.
  // An index that has wrapped below zero is past the end too.
  void copy_head(NodeId source, std::size_t head, std::size_t first, std::size_t count,
                 float* out) const {
    const std::size_t end = job_.rows(source);
    for (std::size_t index = 0; index < count; ++index, out += size_) {
      if (first + index < end) {
        std::copy_n(job_.row(source, first + index) + head * size_, size_, out);
      } else {
        std::fill_n(out, size_, 0.0F);
      }
    }
  }

  float longest(const float* rows, std::size_t count) const {
    float square = 0;
    for (std::size_t row = 0; row < count; ++row)
      square = std::max(square, kernels_.sum_squares(rows + row * size_, size_));
    return std::sqrt(square);
  }

  // A softmax is blind to what all its keys have in common. In some models that is most of each
  // key, and would leave fp16 no digits for the rest of a score.
  void centre(float* keys) const {
    std::vector<float> shift(size_);
    for (std::size_t row = 0; row < keys_.size(); ++row)
      kernels_.add(shift.data(), keys + row * size_, size_, shift.data());
    kernels_.scale(shift.data(), -1 / static_cast<float>(keys_.size()), nullptr, size_,
                   shift.data());
    for (std::size_t row = 0; row < keys_.size(); ++row)
      kernels_.add(keys + row * size_, shift.data(), size_, keys + row * size_);
  }

  // This and the next return the length of the longest vector, which bounds the scores.
  float lay_out_keys() const {
    float length = 0;
    for (std::size_t head = 0; head < shape_.heads; ++head) {
      float* keys = ports_[kKeys] + head * shape_.keys * size_;
      float* values = ports_[kValues] + head * shape_.keys * size_;
      if (job_.step.encodes()) {
        copy_head(op_.added->keys, first_head_ + head, keys_.first, keys_.size(), keys);
        copy_head(op_.added->values, first_head_ + head, keys_.first, keys_.size(), values);
      } else {
        job_.state.load(op_.cache, first_head_ + head, keys_.first, keys_.size(), keys, values);
      }
      for (float* rows : {keys, values})
        std::fill(rows + keys_.size() * size_, rows + shape_.keys * size_, 0.0F);
      centre(keys);
      length = std::max(length, longest(keys, keys_.size()));
    }
    return length;
  }

  float lay_out_queries(NodeId input, std::size_t first, float* out) const {
    const std::size_t count = std::min(kBlockRows, rows_ - first);
    const std::size_t heads = shape_.heads * shape_.sharing;
    for (std::size_t head = 0; head < heads; ++head) {
      copy_head(input, first_head_ * shape_.sharing + head, first, kBlockRows,
                out + head * kBlockRows * size_);
      kernels_.scale(out + head * kBlockRows * size_, op_.scale, nullptr, count * size_,
                     out + head * kBlockRows * size_);
    }
    return longest(out, heads * kBlockRows);
  }

  // Returns the most that they can add to a score.
  float lay_out_distances(std::size_t first) const {
    const std::size_t count = kBlockRows + shape_.keys;
    for (std::size_t head = 0; head < shape_.heads; ++head) {
      copy_head(op_.relative->keys, first_head_ + head, rows_ - first - kBlockRows, count,
                ports_[kDistanceKeys] + head * count * size_);
    }
    return lay_out_queries(op_.relative->queries, first, ports_[kDistanceQueries]) *
           longest(ports_[kDistanceKeys], shape_.heads * count);
  }

  // A query that is padding sees what the last real one does.
  void lay_out_mask(std::size_t first) const {
    const float* biases = job_.device.context.weights.vector(op_.distance_bias);
    float* out = ports_[kMask];
    for (std::size_t head = 0; head < (shape_.is_biased ? shape_.heads : 1); ++head) {
      for (std::size_t row = first; row < first + kBlockRows; ++row, out += shape_.keys) {
        const Keys seen = visible_to(std::min(row, rows_ - 1));
        std::fill_n(out, shape_.keys, kMasked);
        std::fill_n(out + (seen.first - keys_.first), seen.size(), 0.0F);
        for (std::size_t key = seen.first; key < seen.end && shape_.is_biased; ++key) {
          out[key - keys_.first] =
              biases[distance_bucket(row, key) * spec().heads + first_head_ + head];
        }
      }
    }
  }

  void collect(std::size_t first) const {
    const std::size_t width = shape_.sharing * size_;  // For each key head.
    for (std::size_t row = first; row < std::min(first + kBlockRows, rows_); ++row) {
      std::copy_n(ports_.back() + (row - first) * shape_.heads * width, shape_.heads * width,
                  job_.row(id_, row) + first_head_ * width);
    }
  }

  NodeId id_;
  const Job& job_;
  const ops::Attention& op_;
  const Kernels& kernels_;
  std::size_t rows_;
  std::size_t size_;  // Of a head.
  // These are for the blocks that are running.
  Keys keys_{};
  AttentionShape shape_{};
  std::size_t first_head_ = 0;
  std::vector<float*> ports_;
};

}  // namespace

AttentionShape AttentionPrograms::shape_for(const Node& node, std::size_t keys) const {
  constexpr std::size_t kMostScores = 1 << 21;  // At once, unless one key head has more.
  const ops::Attention& op = *node.as<ops::Attention>();
  const std::size_t all = device_.context.model.kv_caches[op.cache].heads;
  AttentionShape shape{.heads = all,
                       .sharing = node.columns / op.head_dim / all,
                       .head_dim = op.head_dim,
                       .keys = bucket_for(std::max(keys, least_keys_)),
                       .is_biased = op.distance_bias.has_value(),
                       .is_relative = op.relative.has_value()};
  const std::size_t most = kMostScores / (shape.sharing * kBlockRows * shape.keys);
  while (shape.heads > 1 && (shape.heads > most || all % shape.heads != 0)) --shape.heads;
  return shape;
}

Result<const Program*> AttentionPrograms::find(const AttentionShape& shape) {
  // Each layer goes through all the buckets of a long causal text, and these reach 32,768 keys.
  constexpr std::size_t kMostKept = 16;
  const auto found =
      std::ranges::find_if(programs_, [&](const auto& each) { return each.first == shape; });
  if (found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
  } else {
    if (programs_.size() == kMostKept) programs_.pop_back();
    Net net(device_.kind().dialect);
    lower(shape, net);
    SEDUM_ASSIGN(std::unique_ptr<Program> program, Program::compile(net, device_, tally_));
    programs_.emplace_front(shape, std::move(program));
  }
  return programs_.front().second.get();
}

Status attend(NodeId id, bool is_wanted, AttentionPrograms& programs, Job& job) {
  const KvCacheUse use = *job.graph.nodes[id].kv_cache_use();
  // An encoder's own attention reads its keys and values where they are.
  if (use.added && (use.attention == nullptr || !job.step.encodes())) {
    job.state.store(use.cache, job.step.input.position, job.rows(id), job.row(use.added->keys, 0),
                    job.row(use.added->values, 0));
  }
  if (!is_wanted) return {};
  SEDUM_TRY(job.make_value(id));
  return AttentionRun(id, job).run(programs);
}

}  // namespace sedum::npu
