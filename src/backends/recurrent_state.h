// The state of every recurrence, which cannot be cut back. So a step reads one copy and writes
// another: a step that fails, or whose guesses were wrong, is undone by going back to the first.
#pragma once

#include <optional>
#include <vector>

#include "backends/backend.h"
#include "graph/graph.h"

namespace sedum {

class RecurrentState {
 public:
  explicit RecurrentState(const Graph& graph);

  std::size_t bytes() const { return 2 * floats_ * sizeof(float); }

  // These are as in State.
  std::size_t reach(std::size_t length) const;
  std::size_t truncate(std::size_t length);
  RecurrentState share() const;
  std::size_t growth() const;

  // Null if there are no recurrences.
  const StatePiece& piece() const { return current_.floats; }
  bool adopt(std::size_t length, const StatePiece& piece);
  bool empty() const { return floats_ == 0; }

  Status begin_step();
  const float* before(std::size_t recurrence) const { return place(current_, recurrence); }
  float* after(std::size_t recurrence) const { return place(other_, recurrence); }
  void end_step(std::size_t length);

 private:
  struct Copy {
    StatePiece floats;
    std::optional<std::size_t> length;  // Of the text that it stands for, if any.
  };

  float* place(const Copy& copy, std::size_t recurrence) const {
    return reinterpret_cast<float*>(copy.floats->data()) + offsets_[recurrence];
  }

  std::vector<std::size_t> offsets_;
  std::size_t floats_ = 0;
  Copy current_{.length = 0};
  Copy other_;
};

}  // namespace sedum
