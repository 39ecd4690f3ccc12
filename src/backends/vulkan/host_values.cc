// What the host works out for a step: where its rows stand, and the values that have no inputs.
#include <bit>

#include "backends/positions.h"
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

template <typename T>
Held send(Script& script, std::vector<T> values) {
  const std::size_t bytes = values.size() * sizeof(T);
  return script.input(bytes, [bytes, values = std::move(values)](std::uint8_t* out) {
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
  const bool sees_tiles = graph_.sight && graph_.sight->is_bidirectional && !step_.encodes();
  std::vector<Count> tables;
  for (const Step& step : steps_) {
    const DeviceState& state = state_of(step);
    Place place{.tables = count(tables.size()), .heard_rows = count(state.heard_rows)};
    list_chains(state, tables);
    if (state.recurrences) {
      place.before = number_of(state.recurrences->current.piece);
      place.after = number_of(state.recurrences->other.piece);
    }
    const TextRows all{0, step.frames.empty() ? step.tokens.size()
                          : graph_.hearing    ? state.heard_rows
                                              : step.grid.size()};
    for (const TextRows& text : step.texts.empty() ? std::span(&all, 1) : step.texts) {
      place.first_row = count(rows_.size());
      place.end_row = count(rows_.size() + text.size());
      for (std::size_t row = text.first; row < text.end; ++row) {
        place.position = count(step.position + row - text.first);
        place.seen_end =
            sees_tiles ? count(step.position + step.end_of_tile(row)) : place.position + 1;
        rows_.push_back({&step, row});
        places_.push_back(place);
      }
    }
  }
  places_on_device_ = send(script_, places_);
  // A size that seldom changes keeps the commands the same.
  tables.resize(std::bit_ceil(std::max<std::size_t>(tables.size(), 64)));
  tables_ = send(script_, std::move(tables));
}

HostRows Pass::host_rows() {
  return {fixture_.setting.kernels, &fixture_.setting.pager, fetched_.data()};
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
  return {script_.input(rows * row_bytes, fill), rows, columns, columns};
}

Value Pass::source(const Node& node) {
  const std::size_t columns = node.columns;
  // A tower's own rows are already patches.
  const std::size_t rows = rows_.size() * (graph_.hearing ? node.pace : 1);
  if (node.op == Op::kFrames) {
    return from_host(rows, columns, [this, columns](std::size_t row, float* out) {
      if (row * columns < step_.frames.size())
        std::copy_n(&step_.frames[row * columns], columns, out);
    });
  }
  if (node.op == Op::kOffsets) {
    return from_host(rows, columns, [this, &node](std::size_t row, float* out) {
      write_offset(static_cast<float>(rows_.size() - 1) - static_cast<float>(row),
                   graph_.ropes[node.index].frequencies, out);
    });
  }
  const Tensor& table = weights_.tensors[*node.weight];
  if (node.op == Op::kResizedPosition) {
    return from_host(rows, columns, [this, &node, &table](std::size_t patch, float* out) {
      for (const auto [row, weight] : resized_position(patch, step_.grid, node.group)) {
        fixture_.setting.kernels.affine(table.floats() + row * node.columns, 0, weight, nullptr,
                                        out, node.columns, out);
      }
    });
  }
  fetched_.resize(std::max(fetched_.size(), HostRows::fetched_bytes(table)));
  return from_host(rows, columns, [this, &node, &table](std::size_t row, float* out) {
    if (node.op == Op::kPosition)
      return host_rows().gather(table, node.index + places_[row].position, out);
    const Token token = rows_[row].step->tokens[rows_[row].index];
    if (!is_image_token(token)) host_rows().gather(table, token, out);
  });
}

// Each row is followed by whether it is an image's.
Value Pass::overlay_rows(const Node& node) {
  return from_host(rows_.size(), node.columns + 1, [this, &node](std::size_t row, float* out) {
    const auto [step, index] = rows_[row];
    if (is_image_token(step->tokens[index])) *std::copy_n(step->seen[index], node.columns, out) = 1;
  });
}

const Value& Pass::angles(std::size_t table) {
  if (angles_[table].data != nullptr) return angles_[table];
  const RopeTable& rope = graph_.ropes[table];
  return angles_[table] =
             from_host(rows_.size(), 2 * rope.pairs(), [this, &rope](std::size_t row, float* out) {
               const auto position = static_cast<float>(places_[row].position);
               write_angles(rope, position, rows_[row].step->context, out);
             });
}

// shaders/neighbours.comp gives the layout.
Held Pass::pooling_terms() {
  std::vector<Count> words(step_.texts.size() + 1);
  std::size_t head = 0;
  for (const TextRows& text : step_.texts) {
    words[head++] = count(words.size());
    for (const auto [row, weight] :
         pooled_rows(graph_.embedding->pooling, text.unpooled, text.size()))
      words.insert(words.end(),
                   {count(text.first - step_.texts[0].first + row), std::bit_cast<Count>(weight)});
  }
  words[head] = count(words.size());
  return send(script_, std::move(words));
}

}  // namespace sedum::vulkan
