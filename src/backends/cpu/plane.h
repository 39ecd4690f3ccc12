// All the rows of a value that an operation on neighbouring rows can read, by their positions.
#pragma once

#include "backends/cpu/stages.h"

namespace sedum {

struct Plane {
  Buffer rows;
  std::size_t length;       // Rows from here on are padding.
  std::size_t first = 0;    // Of those in the buffer.
  std::size_t leading = 0;  // Rows before this are padding too.
  // In a stream, the rows before `first` are here.
  const Stream* stream = nullptr;
  std::optional<History> history;
  std::size_t columns = 0;

  static Plane of(NodeId id, const Pass& pass, std::optional<History> history = {}) {
    const Node& node = pass.graph.nodes[id];
    const Stream& stream = pass.step.input.stream;
    const std::size_t first = stream.position * node.row_multiplier;
    return {.rows = pass.buffer(id),
            .length = first + pass.step.rows_of(node),
            .first = first,
            .stream = &stream,
            .history = history,
            .columns = node.columns};
  }

  const float* at(std::size_t row) const {
    return row >= first ? rows.row(row - first) : stream->row_of(*history, row, columns);
  }

  // The row that is `tap` on from `reach` before `centre`, or null if that is padding.
  const float* near(std::size_t centre, std::size_t tap, std::size_t reach) const {
    const std::size_t row = centre + tap - reach;
    return centre + tap < reach + leading || row >= length ? nullptr : at(row);
  }

  // For the stream's next step, once this one has read all that it needs.
  void keep_last_rows() const {
    if (!history || stream->history.empty()) return;
    for (std::size_t row = length - std::min(length - first, history->rows); row < length; ++row)
      std::copy_n(at(row), columns, stream->row_of(*history, row, columns));
  }
};

}  // namespace sedum
