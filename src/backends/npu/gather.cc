#include "backends/npu/gather.h"

#include "backends/host_rows.h"
#include "backends/positions.h"

namespace sedum::npu {
namespace {

void add_times(const float* values, float weight, std::span<float> sum) {
  for (float& value : sum) value += weight * *values++;
}

Status look_up(NodeId id, const Job& job) {
  const Node& node = job.graph.nodes[id];
  const AcceleratorSetting& setting = job.device.setting;
  const Tensor& table = setting.weights.tensors[*node.weight];
  std::vector<std::uint8_t> fetched(HostRows::fetched_bytes(table));
  std::vector<float> padded(padded_width(table.columns));
  const HostRows host{setting.kernels, &setting.pager, fetched.data()};
  const bool embeds = node.op == Op::kEmbed;
  for (std::size_t row = 0; row < job.rows(id); ++row) {
    if (embeds && is_image_token(job.step.tokens[row])) continue;
    host.gather(table, embeds ? job.step.tokens[row] : node.index + job.step.position_of(row),
                padded.data());
    std::copy_n(padded.begin(), node.columns, job.row(id, row));
  }
  return check_weights_were_read(&setting.pager);
}

void unfold(const Node& node, std::size_t row, const Job& job, std::span<float> out) {
  for (std::size_t tap = 0; tap < node.group; ++tap) {
    // An index that has wrapped below zero is past the end too.
    const std::size_t source = row * node.index + tap - node.group / 2;
    if (source >= job.rows(node.inputs[0])) continue;
    const float* values = job.row(node.inputs[0], source);
    for (std::size_t column = tap; column < out.size(); column += node.group)
      out[column] = *values++;
  }
}

void pool_patches(const Node& node, std::size_t square, const Job& job, std::span<float> out) {
  const std::size_t count = node.group * node.group;
  for (std::size_t member = 0; member < count; ++member) {
    const float* patch =
        job.row(node.inputs[0], patch_in_square(square, member, job.step.grid, node.group));
    if (node.op == Op::kAveragePatches) {
      add_times(patch, 1 / static_cast<float>(count), out);
    } else {
      std::copy_n(patch, out.size() / count, &out[member * out.size() / count]);
    }
  }
}

void pool_text(const Node& node, const TextRows& text, const Job& job, std::span<float> out) {
  const Pooling pooling = job.graph.embedding->pooling;
  if (pooling == Pooling::kMax) std::ranges::fill(out, -kGreatestValue);
  for (const auto [position, weight] : pooled_rows(pooling, text.unpooled, text.size())) {
    const float* values = job.row(node.inputs[0], text.first + position);
    if (pooling == Pooling::kMax) {
      for (float& value : out) value = std::max(value, *values++);
    } else {
      add_times(values, weight, out);
    }
  }
}

// `out` starts as zeros.
void gather_row(const Node& node, std::size_t row, const Job& job, std::span<float> out) {
  const auto copy = [&](const float* values) { std::copy_n(values, out.size(), out.begin()); };
  const Step& step = job.step;
  switch (node.op) {
    case Op::kFrames:
      if (row * out.size() < step.frames.size()) copy(&step.frames[row * out.size()]);
      return;
    case Op::kResizedPosition:
      for (const auto [source, weight] : resized_position(row, step.grid, node.group))
        add_times(job.device.setting.weights.vector(node.weight) + source * out.size(), weight,
                  out);
      return;
    case Op::kOffsets: {
      const float distance = static_cast<float>(job.step_rows() - 1) - static_cast<float>(row);
      return write_offset(distance, job.graph.ropes[node.index].frequencies, out.data());
    }
    case Op::kOverlay:
      return copy(is_image_token(step.tokens[row]) ? step.seen[row] : job.row(node.inputs[0], row));
    case Op::kUnfold:
      return unfold(node, row, job, out);
    case Op::kMergePatches:
    case Op::kAveragePatches:
      return pool_patches(node, row, job, out);
    case Op::kPoolTexts:
      return pool_text(node, step.texts[row], job, out);
    default:  // A slice, or the features, which are a slice of every column.
      return copy(job.row(node.inputs[0], row) + node.index);
  }
}

}  // namespace

Status gather(NodeId id, Job& job) {
  const Node& node = job.graph.nodes[id];
  SEDUM_TRY(job.make_value(id));
  std::ranges::fill(job.filled(id), 0.0F);
  if (node.op == Op::kEmbed || node.op == Op::kPosition) return look_up(id, job);
  for (std::size_t row = 0; row < job.rows(id); ++row)
    gather_row(node, row, job, {job.row(id, row), node.columns});
  return {};
}

Status gather_angles(NodeId id, Job& job) {
  const std::size_t index = job.graph.nodes[id].index;
  if (job.angles[index]) return {};
  const RopeTable& table = job.graph.ropes[index];
  const std::size_t pairs = table.pairs();
  SEDUM_ASSIGN(job.angles[index], job.device.scratch.take(job.padded_rows(id) * 2 * pairs));
  float* out = job.angles[index].get();
  for (std::size_t row = 0; row < job.padded_rows(id); ++row, out += 2 * pairs) {
    const auto position = static_cast<float>(row < job.rows(id) ? job.step.position_of(row) : 0);
    write_angles(table, position, job.step.context, out);
  }
  return {};
}

}  // namespace sedum::npu
