#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

// A long step is parted into submissions of about this much work, so that it can be paused or
// cancelled, and so that the system does not take it for a hang.
constexpr std::size_t kSubmissionMacs = std::size_t{1} << 32;

}  // namespace

Pass::Pass(const PassContext& shared, std::span<const Step> steps, CommandList& commands)
    : shared_(shared),
      steps_(steps),
      commands_(commands),
      values_(graph_.nodes.size()),
      angles_(model_.rope_tables.size()) {
  lay_out_rows();
}

void Pass::write() {
  for (id_ = 0; id_ < graph_.nodes.size(); ++id_) {
    add_node();
    if (id_ == graph_.last_state_writer) keep_only_wanted_rows();
    if (first_row_ == rows_.size()) return;
  }
}

void Pass::in_runs(std::size_t rows, std::size_t row_macs, const RunWriter& write_run) {
  if (steps_.size() > 1 || rows_.size() <= kMaxGemvRows) return write_run(0, rows);
  const std::size_t most = round_up(divide_up(kSubmissionMacs, row_macs), kPanelInputRows);
  for (std::size_t first = 0; first < rows; first += most) {
    const std::size_t run = std::min(most, rows - first);
    if (work_ > 0 && work_ + run * row_macs > kSubmissionMacs) {
      commands_.end_submission();
      work_ = 0;
    }
    work_ += run * row_macs;
    write_run(first, run);
  }
}

// A batch has so few rows that it keeps them all.
void Pass::keep_only_wanted_rows() {
  if (steps_.size() == 1) first_row_ = rows_.size() - step_.output.rows;
}

void Pass::add_node() {
  const auto lower_op = [this]<typename T>(const T& op) -> Value {
    if constexpr (DeclinedOps::kHas<T>) {
      return {};
    } else {
      return lower(op);
    }
  };
  // A sum may have been made already, by the layer that gave its later term.
  if (values_[id_].data == nullptr) values_[id_] = std::visit(lower_op, node().op);
  for (const NodeId read : node().inputs) {
    if (graph_.nodes[read].readers.back() == id_) values_[read] = {};
  }
  if (node().readers.size() > 1 && !graph_.is_read_only_by_matmuls(id_)) stored(values_[id_]);
  copy_hidden_states();
}

Value Pass::lower(const ops::Output& op) {
  const std::size_t bytes = values_[op.input].rows * node().columns * sizeof(float);
  const auto take = [this, bytes](const std::uint8_t* rows) {
    std::memcpy(step_.output.values, rows, bytes);
  };
  store(values_[op.input], commands_.output(bytes, take));
  return {};
}

void Pass::copy_hidden_states() {
  const std::size_t row_bytes = node().columns * sizeof(float);
  std::size_t end = 0;
  for (const Step& step : steps_) {
    end += step.input.tokens.size();
    const HiddenStates& wanted = step.output.hidden;
    const std::size_t bytes = wanted.rows * row_bytes;
    for (std::size_t index = 0; index < wanted.layers.size(); ++index) {
      if (graph_.hidden_states[wanted.layers[index]] != id_) continue;
      float* out = wanted.values + index * wanted.rows * node().columns;
      const Range last_rows = stored(values_[id_]).data->part(end * row_bytes - bytes, bytes);
      const auto take = [out, bytes](const std::uint8_t* rows) { std::memcpy(out, rows, bytes); };
      commands_.add(Copy{last_rows, commands_.output(bytes, take)});
    }
  }
}

Value Pass::fresh(std::size_t rows, std::size_t columns) {
  return {commands_.scratch(rows * columns * sizeof(float)), rows, columns, columns};
}

}  // namespace sedum::vulkan
