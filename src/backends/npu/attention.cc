#include "backends/npu/attention.h"

#include <cmath>

#include "backends/positions.h"

namespace sedum::npu {
namespace {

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
        node_(job.graph.nodes[id]),
        kernels_(job.device.setting.kernels),
        rows_(job.rows(id)),
        size_(node_.group) {}

  // Blocks that are given the same keys run together, so that those are laid out once.
  Status run(AttentionPrograms& programs) {
    for (std::size_t first = 0, end = 0; first < rows_; first = end) {
      keys_ = keys_of_block(first);
      while (end < rows_ && keys_of_block(end) == keys_) end += kBlockRows;
      shape_ = programs.shape_for(node_, keys_.size());
      SEDUM_ASSIGN(const Program* program, programs.find(shape_));
      SEDUM_TRY(run_blocks(*program, first, end));
    }
    return {};
  }

 private:
  enum Place { kQueries, kKeys, kValues, kMask, kDistanceQueries, kDistanceKeys };

  const CacheSpec& spec() const { return job_.graph.caches[node_.index]; }

  Keys seen_by(std::size_t row) const {
    const Step& step = job_.step;
    if (!step.texts.empty()) {
      const TextRows& text = *std::ranges::upper_bound(step.texts, row, {}, &TextRows::end);
      return {text.first, spec().is_whole ? text.end : row + 1};
    }
    if (step.encodes()) return {0, rows_};
    const bool sees_tile = job_.graph.sight && job_.graph.sight->is_bidirectional;
    return {spec().first_seen(step.position + row),
            step.position + (sees_tile ? step.end_of_tile(row) : row + 1)};
  }

  // Reading the cache costs more than a few masked keys do, so a decoder's blocks all share theirs.
  Keys keys_of_block(std::size_t first) const {
    if (!job_.step.encodes()) return {seen_by(0).first, seen_by(rows_ - 1).end};
    return {seen_by(first).first, seen_by(std::min(first + kBlockRows, rows_) - 1).end};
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
        float greatest_score = lay_out_queries(0, first, ports_[kQueries]) * longest_key;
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
  void copy_head(std::size_t input, std::size_t head, std::size_t first, std::size_t count,
                 float* out) const {
    const NodeId source = node_.inputs[input];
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
        copy_head(1, first_head_ + head, keys_.first, keys_.size(), keys);
        copy_head(2, first_head_ + head, keys_.first, keys_.size(), values);
      } else {
        job_.state.load(node_.index, first_head_ + head, keys_.first, keys_.size(), keys, values);
      }
      for (float* rows : {keys, values})
        std::fill(rows + keys_.size() * size_, rows + shape_.keys * size_, 0.0F);
      centre(keys);
      length = std::max(length, longest(keys, keys_.size()));
    }
    return length;
  }

  float lay_out_queries(std::size_t input, std::size_t first, float* out) const {
    const std::size_t count = std::min(kBlockRows, rows_ - first);
    const std::size_t heads = shape_.heads * shape_.sharing;
    for (std::size_t head = 0; head < heads; ++head) {
      copy_head(input, first_head_ * shape_.sharing + head, first, kBlockRows,
                out + head * kBlockRows * size_);
      kernels_.scale(out + head * kBlockRows * size_, node_.scale, nullptr, count * size_,
                     out + head * kBlockRows * size_);
    }
    return longest(out, heads * kBlockRows);
  }

  // Returns the most that they can add to a score.
  float lay_out_distances(std::size_t first) const {
    const std::size_t count = kBlockRows + shape_.keys;
    for (std::size_t head = 0; head < shape_.heads; ++head) {
      copy_head(4, first_head_ + head, rows_ - first - kBlockRows, count,
                ports_[kDistanceKeys] + head * count * size_);
    }
    return lay_out_queries(3, first, ports_[kDistanceQueries]) *
           longest(ports_[kDistanceKeys], shape_.heads * count);
  }

  // A query that is padding sees what the last real one does.
  void lay_out_mask(std::size_t first) const {
    const float* biases = job_.device.setting.weights.vector(node_.weight);
    float* out = ports_[kMask];
    for (std::size_t head = 0; head < (shape_.is_biased ? shape_.heads : 1); ++head) {
      for (std::size_t row = first; row < first + kBlockRows; ++row, out += shape_.keys) {
        const Keys seen = seen_by(std::min(row, rows_ - 1));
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
  const Node& node_;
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
  const Node& node = job.graph.nodes[id];
  const bool remembers = node.op == Op::kRemember;
  if (remembers || (node.writes_state() && !job.step.encodes())) {
    const std::size_t keys = remembers ? 0 : 1;
    job.state.store(node.index, job.step.position, job.rows(id), job.row(node.inputs[keys], 0),
                    job.row(node.inputs[keys + 1], 0));
  }
  if (!is_wanted) return {};
  SEDUM_TRY(job.make_value(id));
  return AttentionRun(id, job).run(programs);
}

}  // namespace sedum::npu
