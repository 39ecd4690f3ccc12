// The state of every recurrence, which cannot be cut back. So a step reads one copy and writes
// another: a step that fails, or whose guesses were wrong, is undone by going back to the first.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "platform/mapping.h"

namespace sedum {

class RecurrentState {
 public:
  explicit RecurrentState(const Graph& graph);

  std::size_t bytes() const { return 2 * floats_ * sizeof(float); }

  // Returns the greatest length up to `length` that it could go back to.
  std::size_t truncate(std::size_t length);

  Status begin_step();
  const float* before(std::size_t recurrence) const { return place(current_, recurrence); }
  float* after(std::size_t recurrence) const { return place(other_, recurrence); }
  void end_step(std::size_t length);

 private:
  struct Copy {
    Mapping floats;
    std::optional<std::size_t> length;  // Of the text that it stands for, if any.
  };

  float* place(const Copy& copy, std::size_t recurrence) const {
    return reinterpret_cast<float*>(copy.floats.data()) + offsets_[recurrence];
  }

  std::vector<std::size_t> offsets_;
  std::size_t floats_ = 0;
  Copy current_{.length = 0};
  Copy other_;
};

}  // namespace sedum
