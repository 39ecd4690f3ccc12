// The state of every recurrence, in the host's memory.
#pragma once

#include <vector>

#include "backends/backend.h"
#include "backends/state_parts.h"
#include "graph/graph.h"

namespace sedum {

class RecurrentState {
 public:
  explicit RecurrentState(const ModelGraphs& model);

  std::size_t bytes() const { return 2 * floats_ * sizeof(float); }

  // These are as in State.
  std::size_t reach(std::size_t length) const;
  std::size_t truncate(std::size_t length);
  RecurrentState share() const;
  std::size_t growth() const;

  // Null if there are no recurrences.
  const StatePiece& piece() const { return copies_.current.piece; }
  bool adopt(std::size_t length, const StatePiece& piece);
  bool empty() const { return floats_ == 0; }

  Status begin_step();
  const float* before(std::size_t recurrence) const {
    return place(copies_.current.piece, recurrence);
  }
  float* after(std::size_t recurrence) const { return place(copies_.other.piece, recurrence); }
  void end_step(std::size_t length) { copies_.end_step(length); }

 private:
  float* place(const StatePiece& floats, std::size_t recurrence) const {
    return reinterpret_cast<float*>(floats->data()) + offsets_[recurrence];
  }

  std::vector<std::size_t> offsets_;
  std::size_t floats_ = 0;
  TwoCopies<StatePiece> copies_;
};

}  // namespace sedum
