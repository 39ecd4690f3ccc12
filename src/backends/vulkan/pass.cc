#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

// A long step is parted into submissions of about this much work, so that it can be paused or
// cancelled, and so that the system does not take it for a hang.
constexpr std::size_t kSubmissionMacs = std::size_t{1} << 32;

}  // namespace

Pass::Pass(const Fixture& fixture, std::span<const Step> steps, Script& script)
    : fixture_(fixture),
      steps_(steps),
      script_(script),
      values_(graph_.nodes.size()),
      angles_(graph_.ropes.size()) {
  lay_out_rows();
  for (NodeId id = graph_.encoder_nodes; id < graph_.nodes.size() && !step_.encodes(); ++id) {
    if (graph_.nodes[id].writes_state()) last_writer_ = id;
  }
}

void Pass::write() {
  const NodeId end = step_.encodes() ? graph_.encoder_nodes : graph_.nodes.size();
  for (NodeId id = step_.encodes() ? 0 : graph_.encoder_nodes; id < end; ++id) {
    add_node(id);
    if (id == last_writer_) keep_only_wanted_rows();
    if (first_row_ == rows_.size()) return;
  }
}

void Pass::in_runs(std::size_t rows, std::size_t row_macs, const RunWriter& write_run) {
  if (steps_.size() > 1 || rows_.size() <= kFewRows) return write_run(0, rows);
  const std::size_t most = round_up(divide_up(kSubmissionMacs, row_macs), kPanelInputRows);
  for (std::size_t first = 0; first < rows; first += most) {
    const std::size_t run = std::min(most, rows - first);
    if (work_ > 0 && work_ + run * row_macs > kSubmissionMacs) {
      script_.end_submission();
      work_ = 0;
    }
    work_ += run * row_macs;
    write_run(first, run);
  }
}

// A batch has so few rows that it keeps them all.
void Pass::keep_only_wanted_rows() {
  if (steps_.size() == 1) first_row_ = rows_.size() - step_.logit_rows;
}

void Pass::add_node(NodeId id) {
  // A sum may have been made already, by the layer that gave its later term.
  if (values_[id].data == nullptr) values_[id] = computed(id);
  for (const NodeId read : graph_.nodes[id].inputs) {
    if (fixture_.readers[read].back() == id) values_[read] = {};
  }

  const std::vector<NodeId>& readers = fixture_.readers[id];
  const auto multiplies = [&](NodeId reader) { return graph_.nodes[reader].multiplies(); };
  if (readers.size() > 1 && !std::ranges::all_of(readers, multiplies)) stored(values_[id]);
  if (!step_.encodes()) copy_taps(id);
}

Value Pass::computed(NodeId id) {
  const Node& node = graph_.nodes[id];
  switch (node.op) {
    case Op::kEmbed:
    case Op::kPosition:
    case Op::kResizedPosition:
    case Op::kFrames:
    case Op::kOffsets:
      return source(node);
    case Op::kOverlay:
    case Op::kNorm:
    case Op::kRope:
    case Op::kAffine:
    case Op::kAdd:
    case Op::kMultiply:
    case Op::kScale:
    case Op::kSlice:
    case Op::kActivate:
      return put_off(node);
    case Op::kLinear:
      return linear(id);
    case Op::kAttention:
    case Op::kRemember:
      return attention(id);
    case Op::kConvolve:
      return convolve(node);
    case Op::kDeltaRule:
      return delta_rule(node);
    case Op::kUnfold:
    case Op::kFilter:
    case Op::kMergePatches:
    case Op::kAveragePatches:
    case Op::kPoolTexts:
      return from_neighbours(node);
    case Op::kSubsample:
      return subsample(node);
    case Op::kFeatures: {
      const std::size_t bytes = input(node, 0).rows * node.columns * sizeof(float);
      const auto take = [this, bytes](const std::uint8_t* rows) {
        std::memcpy(step_.features, rows, bytes);
      };
      store(input(node, 0), script_.output(bytes, take));
      break;
    }
    case Op::kHead:
      head(node);
      break;
  }
  return {};
}

void Pass::copy_taps(NodeId id) {
  const std::array<NodeId, 3> taps = graph_.taps();
  const std::size_t bytes = graph_.width() * sizeof(float);
  for (std::size_t tap = 0; tap < taps.size(); ++tap) {
    if (taps[tap] != id) continue;
    std::size_t end = 0;
    for (const Step& step : steps_) {
      end += step.tokens.size();
      if (step.hidden == nullptr) continue;
      float* out = step.hidden + tap * graph_.width();
      const Range last_row = stored(values_[id]).data->part((end - 1) * bytes, bytes);
      const auto take = [out, bytes](const std::uint8_t* row) { std::memcpy(out, row, bytes); };
      script_.add(Copy{last_row, script_.output(bytes, take)});
    }
  }
}

Value Pass::fresh(std::size_t rows, std::size_t columns) {
  return {script_.scratch(rows * columns * sizeof(float)), rows, columns, columns};
}

}  // namespace sedum::vulkan
