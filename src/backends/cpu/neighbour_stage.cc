// An encoder's nodes whose rows each read other rows: convolutions, which find zeros past either
// end, and pooling.
#include <array>

#include "backends/cpu/chunk_attention.h"
#include "backends/cpu/plane.h"
#include "backends/positions.h"
#include "backends/sound_tower.h"
#include "base/build.h"

namespace sedum {
namespace {

void run_node(const ops::Unfold& op, const Buffer& out, const Pass& pass) {
  const Plane input = Plane::of(op.input, pass);
  const std::size_t columns = pass.graph.nodes[op.input].columns;
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    float* unfolded = out.row(row);
    for (std::size_t tap = 0; tap < op.taps; ++tap) {
      const float* values = input.near(row * op.stride, tap, op.taps / 2);
      for (std::size_t column = 0; column < columns; ++column)
        unfolded[column * op.taps + tap] = values == nullptr ? 0 : values[column];
    }
  });
}

void run_node(const ops::DepthwiseConv& op, const Buffer& out, const Pass& pass) {
  const Plane input = Plane::of(op.input, pass, op.history);
  const Tensor& taps = pass.weights.tensors[op.weight];
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    std::array<const float*, kMaxDepthwiseTaps> rows{};
    for (std::size_t tap = 0; tap < op.taps; ++tap)
      rows[tap] = input.near(input.first + row, tap, op.rows_behind());
    pass.kernels.filter(rows.data(), taps.floats(), op.taps, pass.weights.vector(op.bias),
                        taps.columns, out.row(row));
  });
  input.keep_last_rows();
}

// The first stage's output is over a hundred times the input's size. So a few rows of the result
// are taken through all the stages, at the cost of computing their margins twice.
class Subsampling {
 public:
  Subsampling(const ops::Subsample& op, const Pass& pass)
      : op_(op),
        pass_(pass),
        bins_(pass.graph.nodes[op.input].columns),
        stages_(op.stages()),
        channels_(op.channels) {}

  // With a stream's padding in front, a causal convolution is a centred one.
  Plane frames() const {
    Plane plane = Plane::of(op_.input, pass_, op_.history);
    plane.length = plane.first + pass_.step.input.values.size() / bins_;
    plane.leading = op_.history ? (std::size_t{1} << stages_) - 1 : 0;
    return plane;
  }

  // These rows of the result are counted from the start of any stream.
  void run(std::size_t first, std::size_t end, const Buffer& out,
           const WorkerScratch& scratch) const {
    Plane plane = frames();
    for (std::size_t stage = 0; stage < stages_; ++stage) {
      const std::size_t multiplier = std::size_t{1} << (stages_ - 1 - stage);
      const std::size_t width = op_.columns_after(bins_, stage + 1) * channels_;
      const Plane next{{scratch.planes[stage % 2], width},
                       divide_up(plane.length, 2),
                       std::max(first * multiplier, multiplier - 1) - (multiplier - 1),
                       plane.leading / 2};
      for (std::size_t row = next.first; row < std::min(end * multiplier, next.length); ++row) {
        float* values = next.rows.row(row - next.first);
        convolve(stage, plane, row, scratch.planes[2], values);
        pass_.kernels.activate(Activation::kRelu, values, nullptr, width, values);
      }
      plane = next;
    }

    const std::size_t bins = op_.columns_after(bins_, stages_);
    for (std::size_t row = first; row < end; ++row) {
      const float* values = plane.rows.row(row - first);
      for (std::size_t bin = 0; bin < bins; ++bin) {
        for (std::size_t channel = 0; channel < channels_; ++channel) {
          out.row(row - pass_.step.input.stream.position)[channel * bins + bin] = *values++;
        }
      }
    }
  }

 private:
  static constexpr std::size_t kSide = 3;
  static constexpr std::size_t kTaps = kSide * kSide;

  const float* weight(std::size_t layer) const {
    return pass_.weights.vector(op_.layers[layer].weight);
  }
  const float* bias(std::size_t layer) const {
    return pass_.weights.vector(op_.layers[layer].bias);
  }

  // Both kinds of stage end in a product over `depth` values for each bin: the first its taps, and
  // the others their channels, once those are filtered.
  void convolve(std::size_t stage, const Plane& input, std::size_t row, float* staged,
                float* out) const {
    const std::size_t given_bins = op_.columns_after(bins_, stage);
    const std::size_t bins = op_.columns_after(given_bins, 1);
    const std::size_t depth = stage == 0 ? kTaps : channels_;
    for (std::size_t bin = 0; bin < bins; ++bin) {
      std::array<const float*, kTaps> patch{};
      for (std::size_t tap = 0; tap < kTaps; ++tap) {
        const float* values = input.near(2 * row, tap / kSide, 1);
        const std::size_t place = 2 * bin + tap % kSide - op_.leading_columns();  // It may wrap.
        if (values != nullptr && place < given_bins)
          patch[tap] = values + place * (stage == 0 ? 1 : channels_);
      }
      if (stage == 0) {
        std::ranges::transform(patch, staged + bin * depth,
                               [](const float* value) { return value == nullptr ? 0 : *value; });
      } else {
        pass_.kernels.filter(patch.data(), weight(2 * stage - 1), kTaps, bias(2 * stage - 1),
                             channels_, staged + bin * depth);
      }
    }
    pass_.kernels.multiply_columns({.left = {staged, bins, depth, depth},
                                    .right = weight(2 * stage),
                                    .columns = channels_,
                                    .scale = 1,
                                    .bias = bias(2 * stage),
                                    .out = out,
                                    .stride = channels_});
  }

  const ops::Subsample& op_;
  const Pass& pass_;
  std::size_t bins_;
  std::size_t stages_;
  std::size_t channels_;
};

void run_node(const ops::Subsample& op, const Buffer& out, const Pass& pass) {
  const Subsampling subsampling(op, pass);
  const std::size_t start = pass.step.input.stream.position;
  pass.pool.for_each(
      divide_up(pass.rows(), kSubsampledRows), [&](std::size_t item, std::size_t worker) {
        const std::size_t first = start + item * kSubsampledRows;
        subsampling.run(first, std::min(first + kSubsampledRows, start + pass.rows()), out,
                        pass.space.workers[worker]);
      });
  subsampling.frames().keep_last_rows();
}

void run_node(const ops::ChunkAttention& op, const Buffer& out, const Pass& pass) {
  attend_by_chunks(op, out, pass);
}

void run_node(const ops::DenseSubsample& op, const Buffer& out, const Pass& pass) {
  const Buffer input = pass.buffer(op.input);
  const std::size_t bins = pass.graph.nodes[op.input].columns;
  const FloatRows frames{input.data, pass.step.input.values.size() / bins, bins, input.stride};
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    subsample_row(op, pass.weights, pass.kernels, frames, row, out.row(row));
  });
}

void run_node(const ops::LocalAttention& op, const Buffer& out, const Pass& pass) {
  const RowReader read = [&](NodeId value, std::size_t row) { return pass.buffer(value).row(row); };
  const std::size_t width = pass.graph.nodes[op.queries].columns;
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    attend_locally(op, pass.weights, read, row, {out.row(row), width});
  });
}

void run_node(const ops::PoolSquares& op, const Buffer& out, const Pass& pass) {
  const Buffer input = pass.buffer(op.input);
  const std::size_t count = op.side * op.side;
  const std::size_t width = pass.graph.nodes[op.input].columns;
  pass.each_row([&](std::size_t square, const WorkerScratch& /*scratch*/) {
    float* pooled = out.row(square);
    for (std::size_t member = 0; member < count; ++member) {
      const float* patch =
          input.row(patch_in_square(square, member, pass.step.input.grid, op.side));
      if (!op.averages || member == 0) {
        std::copy_n(patch, width, pooled + member * width);
      } else {
        pass.kernels.add(pooled, patch, width, pooled);
      }
    }
    if (op.averages)
      pass.kernels.scale(pooled, 1 / static_cast<float>(count), nullptr, width, pooled);
  });
}

void run_node(const ops::PoolSequences& op, const Buffer& out, const Pass& pass) {
  const Buffer input = pass.buffer(op.input);
  const std::size_t width = pass.graph.nodes[op.input].columns;
  pass.each_row([&](std::size_t index, const WorkerScratch& /*scratch*/) {
    const Sequence& sequence = pass.step.input.sequences[index];
    pool_rows(op.pooling, {input.row(sequence.first), sequence.size(), width, input.stride},
              sequence.unpooled, out.row(index));
  });
}

}  // namespace

void run_stage(const NeighbourStage& stage, Pass& pass) {
  if constexpr (!kHasEncoders) return;
  visit_kinds<OpKind::kNeighbours, OpKind::kPooling>(
      pass.graph.nodes[stage.node].op,
      [&](const auto& op) { run_node(op, pass.buffer(stage.node), pass); });
}

}  // namespace sedum
