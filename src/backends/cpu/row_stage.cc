// Nodes that no heavy operation took in. Each row goes through all of them while it is in the
// cache.
#include <cstring>

#include "backends/cpu/stages.h"
#include "backends/positions.h"

namespace sedum {
namespace {

void copy_frame(std::span<const float> frames, std::size_t frame, std::span<float> out) {
  if (frame * out.size() >= frames.size()) return std::fill(out.begin(), out.end(), 0.0F);
  std::ranges::copy(frames.subspan(frame * out.size(), out.size()), out.begin());
}

void write_resized_position(const Node& node, std::size_t patch, const Pass& pass, float* out) {
  const float* table = pass.weights.vector(node.weight);
  std::fill_n(out, node.columns, 0.0F);
  for (const auto [row, weight] : resized_position(patch, pass.step.grid, node.group))
    pass.kernels.affine(table + row * node.columns, 0, weight, nullptr, out, node.columns, out);
}

void run_on_row(NodeId id, std::size_t row, const Pass& pass, const WorkerScratch& scratch) {
  const Node& node = pass.graph.nodes[id];
  const Kernels& kernels = pass.kernels;
  const auto input = [&](std::size_t index) { return pass.buffer(node.inputs[index]).row(row); };
  float* out = pass.buffer(id).row(row);
  const std::size_t position = pass.step.position + row;
  switch (node.op) {
    case Op::kEmbed:
      if (is_image_token(pass.step.tokens[row])) return std::fill(out, out + node.columns, 0.0F);
      return pass.host_rows(scratch).gather(pass.weights.tensors[*node.weight],
                                            pass.step.tokens[row], out);
    case Op::kOverlay:
      std::memmove(out, is_image_token(pass.step.tokens[row]) ? pass.step.seen[row] : input(0),
                   node.columns * sizeof(float));
      return;
    case Op::kFeatures:
      std::copy_n(input(0), node.columns, pass.step.features + position * node.columns);
      return;
    case Op::kPosition:
      return pass.host_rows(scratch).gather(pass.weights.tensors[*node.weight],
                                            node.index + pass.step.position_of(row), out);
    case Op::kResizedPosition:
      return write_resized_position(node, position, pass, out);
    case Op::kFrames:
      return copy_frame(pass.step.frames, position, {out, node.columns});
    case Op::kOffsets:
      return write_offset(
          static_cast<float>(pass.state().heard_rows - 1) - static_cast<float>(position),
          pass.graph.ropes[node.index].frequencies, out);
    case Op::kAffine:
      return kernels.affine(input(0), 0, 1, pass.weights.vector(node.weight),
                            pass.weights.vector(node.bias), node.columns, out);
    case Op::kNorm:
      for (std::size_t start = 0; start < node.columns; start += node.group) {
        pass.normalise(node, input(0) + start, out + start);
      }
      return;
    case Op::kRope:
      for (std::size_t start = 0; start < node.columns; start += node.group) {
        pass.turn(node, row, input(0) + start, out + start);
      }
      return;
    case Op::kAdd:
      return kernels.add(input(0), input(1), node.columns, out);
    case Op::kMultiply:
      return kernels.scale(input(0), 1, input(1), node.columns, out);
    case Op::kScale:
      return kernels.scale(input(0), node.weight ? *pass.weights.vector(node.weight) : node.scale,
                           nullptr, node.columns, out);
    case Op::kSlice:
      std::memmove(out, input(0) + node.index, node.columns * sizeof(float));
      return;
    case Op::kActivate:
      return kernels.activate(*node.activation, input(0), nullptr, node.columns, out);
    case Op::kLinear:
    case Op::kAttention:
    case Op::kRemember:
    case Op::kUnfold:
    case Op::kFilter:
    case Op::kSubsample:
    case Op::kMergePatches:
    case Op::kAveragePatches:
    case Op::kPoolTexts:
    case Op::kConvolve:
    case Op::kDeltaRule:
    case Op::kHead:
      return;  // These have stages of their own.
  }
}

}  // namespace

void run_stage(const RowStage& stage, Pass& pass) {
  pass.each_row([&](std::size_t row, const WorkerScratch& scratch) {
    for (const NodeId id : stage.nodes) run_on_row(id, row, pass, scratch);
  });
}

}  // namespace sedum
