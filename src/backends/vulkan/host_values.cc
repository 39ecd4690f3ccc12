// What the host works out for a step: where its rows stand, and the values that have no inputs.
#include <bit>

#include "backends/positions.h"
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

template <typename T>
SharedRange send(CommandList& commands, std::vector<T> values) {
  const std::size_t bytes = values.size() * sizeof(T);
  return commands.input(bytes, [bytes, values = std::move(values)](std::uint8_t* out) {
    std::memcpy(out, values.data(), bytes);
  });
}

// A head for each chain, which is where its block zero would be listed, and then their slots.
void list_chains(const DeviceState& state, std::vector<Count>& tables) {
  std::size_t head = tables.size();
  tables.resize(head + state.chains.size());
  for (const DeviceState::Chain& chain : state.chains) {
    tables[head++] = count(tables.size() - chain.dropped);
    for (const Slot& slot : chain.blocks) tables.push_back(*slot);
  }
}

Count number_of(const Slot& slot) { return slot == nullptr ? kAbsent : *slot; }

}  // namespace

void Pass::lay_out_rows() {
  std::vector<Count> tables;
  for (const Step& step : steps_) {
    const DeviceState& state = state_of(step);
    Place place{.tables = count(tables.size()), .encoder_rows = count(state.encoder_rows)};
    list_chains(state, tables);
    if (state.recurrences) {
      place.before = number_of(state.recurrences->current.piece);
      place.after = number_of(state.recurrences->other.piece);
    }
    const Sequence all{
        0, graph_.input.kind == InputKind::kGrid ? step.input.grid.size() : step.rows()};
    for (const Sequence& sequence :
         step.input.sequences.empty() ? std::span(&all, 1) : step.input.sequences) {
      place.first_row = count(rows_.size());
      place.end_row = count(rows_.size() + sequence.size());
      for (std::size_t row = sequence.first; row < sequence.end; ++row) {
        place.position = count(step.input.position + row - sequence.first);
        place.visible_end = place.position + count(step.end_of_visible(row) - row);
        rows_.push_back({&step, row});
        places_.push_back(place);
      }
    }
  }
  places_on_device_ = send(commands_, places_);
  // A size that seldom changes keeps the commands the same.
  tables.resize(std::bit_ceil(std::max<std::size_t>(tables.size(), 64)));
  tables_ = send(commands_, std::move(tables));
}

HostRows Pass::host_rows() {
  return {shared_.context.kernels, &shared_.context.pager, fetched_.data()};
}

// `write_row` is given zeros, with room to pad the row.
Value Pass::from_host(std::size_t rows, std::size_t columns,
                      std::function<void(std::size_t row, float* out)> write_row) {
  const std::size_t row_bytes = columns * sizeof(float);
  const auto fill = [=, write_row = std::move(write_row)](std::uint8_t* out) {
    std::vector<float> values;
    for (std::size_t row = 0; row < rows; ++row) {
      values.assign(padded_width(columns), 0);
      write_row(row, values.data());
      std::memcpy(out + row * row_bytes, values.data(), row_bytes);
    }
  };
  return {commands_.input(rows * row_bytes, fill), rows, columns, columns};
}

Value Pass::lower(const ops::FloatInput& /*op*/) {
  const std::size_t columns = node().columns;
  return from_host(step_.rows_of(node()), columns, [this, columns](std::size_t row, float* out) {
    const std::span<const float> values = step_.input.values;
    if (row * columns < values.size()) std::copy_n(&values[row * columns], columns, out);
  });
}

Value Pass::lower(const ops::RelativePositions& op) {
  return from_host(step_.rows_of(node()), node().columns, [this, &op](std::size_t row, float* out) {
    write_relative_position(static_cast<float>(rows_.size() - 1) - static_cast<float>(row),
                            model_.rope_tables[op.rope_table].frequencies, out);
  });
}

Value Pass::lower(const ops::ResizedPositionEmbedding& op) {
  const std::size_t columns = node().columns;
  return from_host(rows_.size(), columns, [this, &op, columns](std::size_t cell, float* out) {
    for (const auto [row, weight] : resized_position(cell, step_.input.grid, op.side)) {
      shared_.context.kernels.affine(weights_.vector(op.table) + row * columns, 0, weight, nullptr,
                                     out, columns, out);
    }
  });
}

Value Pass::lower(const ops::PositionEmbedding& op) {
  const Tensor& table = weights_.tensors[op.table];
  fetched_.resize(std::max(fetched_.size(), HostRows::fetched_bytes(table)));
  return from_host(rows_.size(), table.columns, [this, &op, &table](std::size_t row, float* out) {
    host_rows().gather(table, op.first_row + places_[row].position, out);
  });
}

Value Pass::lower(const ops::TokenEmbedding& op) {
  const Tensor& table = weights_.tensors[op.table];
  fetched_.resize(std::max(fetched_.size(), HostRows::fetched_bytes(table)));
  return from_host(rows_.size(), table.columns, [this, &op, &table](std::size_t row, float* out) {
    const auto [step, index] = rows_[row];
    if (const auto token = step->input.row_in(op, index)) host_rows().gather(table, *token, out);
  });
}

// Each row is followed by whether it is a placeholder's.
Value Pass::injected_rows() {
  const std::size_t columns = node().columns;
  return from_host(rows_.size(), columns + 1, [this, columns](std::size_t row, float* out) {
    const auto [step, index] = rows_[row];
    if (step->input.is_placeholder(index))
      *std::copy_n(step->input.injected_rows[index], columns, out) = 1;
  });
}

const Value& Pass::angles(std::size_t table) {
  if (angles_[table].data != nullptr) return angles_[table];
  const RopeTable& rope = model_.rope_tables[table];
  return angles_[table] =
             from_host(rows_.size(), 2 * rope.pairs(), [this, &rope](std::size_t row, float* out) {
               const StepInput& input = rows_[row].step->input;
               write_angles(rope, input.coordinates_of(rows_[row].index), input.context, out);
             });
}

// shaders/neighbours.comp gives the layout.
SharedRange Pass::pooling_terms(Pooling pooling) {
  std::vector<Count> words(step_.input.sequences.size() + 1);
  std::size_t head = 0;
  for (const Sequence& sequence : step_.input.sequences) {
    words[head++] = count(words.size());
    for (const auto [row, weight] : pooled_rows(pooling, sequence.unpooled, sequence.size()))
      words.insert(words.end(), {count(sequence.first + row), std::bit_cast<Count>(weight)});
  }
  words[head] = count(words.size());
  return send(commands_, std::move(words));
}

}  // namespace sedum::vulkan
